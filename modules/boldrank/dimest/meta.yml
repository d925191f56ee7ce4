name: boldrank_dimest
description: Estimate how many ICA components an fMRI run has
keywords:
  - fMRI
  - ICA
  - model order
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
  sidecar:
    - - meta:
          type: map
          description: As given
      - "*_dimest.json":
          type: file
          description: The estimate and its evidence
          pattern: "*_dimest.json"
  order:
    - - meta:
          type: map
          description: As given
      - ORDER:
          type: string
          description: The integer to give to `melodic -d`
  mask:
    - - meta:
          type: map
          description: As given
      - "*_judged_mask.nii.gz":
          type: file
          description: The mask that was judged
          pattern: "*_judged_mask.nii.gz"
  prepared:
    - - meta:
          type: map
          description: As given
      - "*_prepared.nii.gz":
          type: file
          description: The run as it was judged, if `ext.write_prepared` is set. Its MELODIC order is the ComponentCount in the sidecar, not `ORDER`, since its outlier volumes are filled.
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
