name: boldrank_reml
description: Estimate the covariance of an fMRI run's noise by restricted maximum likelihood
keywords:
  - fMRI
  - ReML
  - autocorrelation
tools:
  - boldrank:
      description: How many ICA components an fMRI run has, and the covariance of its noise
      licence: ["MIT"]
input:
  - - meta:
        type: map
        description: The run's `id`, and optionally `memory_mib`, the first memory request
    - bold:
        type: file
        description: A 4-D NIfTI image
        pattern: "*.{nii,nii.gz}"
    - mask:
        type: file
        description: The brain mask, or [] to compute one
        pattern: "*.{nii,nii.gz}"
    - design:
        type: file
        description: The design matrix, or []
        pattern: "*.{tsv,csv,mat}"
output:
  sidecar:
    - - meta:
          type: map
          description: As given
      - "*_reml.json":
          type: file
          description: The hyperparameters and their precision
          pattern: "*_reml.json"
  versions:
    - versions.yml:
        type: file
        description: The version of boldrank
        pattern: "versions.yml"
authors:
  - The boldrank authors
