// A small study in fMRIPrep's layout, for the test profile.
process SIMULATE {
    label 'boldrank'

    output:
    path 'fmriprep'

    script:
    """
    for subject in 1 2 3; do
        boldrank simulate fmriprep/sub-0\$subject/func/sub-0\${subject}_task-rest_space-MNI152NLin6Asym_res-2 \\
            --grid 20,20,16 --volumes 60 --sources 3 --peak 3,5 --seed \$subject
    done
    """
}
