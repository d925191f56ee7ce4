// Quotes a name as one shell argument. A staged file's toString() leaves $ unescaped, so its `name` is used.
def quote(name) {
    return "'./" + name.toString().replace("'", "'\\''") + "'"
}

process BOLDRANK_CLEAN {
    tag "${meta.id}"
    label 'process_low'
    label 'boldrank'
    memory { 1.MB * (meta.memory_mib ?: 4096) * 2 ** (task.attempt - 1) }

    input:
    tuple val(meta), path(bold), path(mask), path(confounds), path(ica), path(labels), path(csf)

    output:
    tuple val(meta), path('*_clean.nii.gz'), emit: bold
    tuple val(meta), path('*_clean.json'), emit: sidecar
    tuple val(meta), path('*_clean.html'), emit: report
    tuple val(meta), path('*_clean_dof.nii.gz'), emit: dof, optional: true
    tuple val(meta), path('*_labels.{txt,tsv,json}'), emit: labels, optional: true
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def prefix = quote(task.ext.prefix ?: meta.id)
    def motion = confounds ? "--motion ${quote(confounds.name)}" : ''
    def classify = "boldrank classify ${quote(ica.name)} ${motion} ${csf ? "--csf ${quote(csf.name)}" : ''}"
    def args = task.ext.args ?: ''
    def options = [
        mask ? "--mask ${quote(mask.name)}" : '',
        confounds && args.contains('--regress') ? "--confounds ${quote(confounds.name)}" : '',
        "--labels ${labels ? quote(labels.name) : "${prefix}_labels.txt"}",
    ]
    """
    ${labels ? '' : "${classify} --output ${prefix}_labels.txt ${task.ext.args2 ?: ''}"}
    boldrank clean ${quote(bold.name)} --ica ${quote(ica.name)} ${motion} ${options.join(' ')} --threads ${task.cpus} \\
        --output ${prefix}_clean.nii.gz --report ${prefix}_clean.html ${args}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """

    stub:
    def prefix = quote(task.ext.prefix ?: meta.id)
    """
    gzip < /dev/null > ${prefix}_clean.nii.gz
    gzip < /dev/null > ${prefix}_clean_dof.nii.gz
    echo '{}' > ${prefix}_clean.json
    touch ${prefix}_clean.html ${labels ? '' : "${prefix}_labels.txt ${prefix}_labels.tsv ${prefix}_labels.json"}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """
}
