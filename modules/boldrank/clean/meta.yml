name: boldrank_clean
description: Remove the noise components of a decomposition from an fMRI run
keywords:
  - fMRI
  - ICA
  - ICA-AROMA
  - denoising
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
        description: The brain mask, or [] for the decomposition's
        pattern: "*.{nii,nii.gz}"
    - confounds:
        type: file
        description: fMRIPrep's confounds or MCFLIRT's parameters, which may be [] where there are labels
        pattern: "*.{tsv,par}"
    - ica:
        type: directory
        description: A MELODIC folder, boldrank's or FSL's
        pattern: "*.ica"
    - labels:
        type: file
        description: Which components are noise, or [] for ICA-AROMA's rule
        pattern: "*.txt"
    - csf:
        type: file
        description: The probability of CSF in the run's space, for the rule, or []
        pattern: "*.{nii,nii.gz}"
output:
  bold:
    - - meta:
          type: map
          description: As given
      - "*_clean.nii.gz":
          type: file
          description: The cleaned run
          pattern: "*_clean.nii.gz"
  sidecar:
    - - meta:
          type: map
          description: As given
      - "*_clean.json":
          type: file
          description: What was removed, and the degrees of freedom spent
          pattern: "*_clean.json"
  report:
    - - meta:
          type: map
          description: As given
      - "*_clean.html":
          type: file
          description: The run before and after
          pattern: "*_clean.html"
  dof:
    - - meta:
          type: map
          description: As given
      - "*_clean_dof.nii.gz":
          type: file
          description: The degrees of freedom that each voxel spent, with `--shrink`
          pattern: "*_clean_dof.nii.gz"
  labels:
    - - meta:
          type: map
          description: As given
      - "*_labels.{txt,tsv,json}":
          type: file
          description: The rule's labels and features, where no labels were given
          pattern: "*_labels.{txt,tsv,json}"
  versions:
    - versions.yml:
        type: file
        description: The version of boldrank
        pattern: "versions.yml"
authors:
  - The boldrank authors
