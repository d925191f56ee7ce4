name: boldrank_ica
description: Decompose an fMRI run into a folder like MELODIC's
keywords:
  - fMRI
  - ICA
  - MELODIC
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
    - confounds:
        type: file
        description: fMRIPrep's confounds, or []
        pattern: "*.tsv"
output:
  ica:
    - - meta:
          type: map
          description: As given
      - "*.ica":
          type: directory
          description: The decomposition, with its sidecar `boldrank.json`
          pattern: "*.ica"
  report:
    - - meta:
          type: map
          description: As given
      - "*_components.html":
          type: file
          description: A page that shows each component
          pattern: "*_components.html"
  prepared:
    - - meta:
          type: map
          description: As given
      - "*_prepared.nii.gz":
          type: file
          description: The run as it was decomposed, if `ext.write_prepared` is set
          pattern: "*_prepared.nii.gz"
  versions:
    - versions.yml:
        type: file
        description: The version of boldrank
        pattern: "versions.yml"
  confounds:
    - - meta:
          type: map
          description: As given
      - "*_prepared_confounds.tsv":
          type: file
          description: The confounds, cut to the prepared run where that has fewer volumes
          pattern: "*_prepared_confounds.tsv"
authors:
  - The boldrank authors
