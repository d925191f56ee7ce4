// Quotes a name as one shell argument. A staged file's toString() leaves $ unescaped, so its `name` is used.
def quote(name) {
    return "'./" + name.toString().replace("'", "'\\''") + "'"
}

process BOLDRANK_ICA {
    tag "${meta.id}"
    label 'process_medium'
    label 'boldrank'
    memory { 1.MB * (meta.memory_mib ?: 6144) * 2 ** (task.attempt - 1) }

    input:
    tuple val(meta), path(bold), path(mask), path(confounds)

    output:
    tuple val(meta), path('*.ica'), emit: ica
    tuple val(meta), path('*_components.html'), emit: report
    tuple val(meta), path('*_prepared.nii.gz'), emit: prepared, optional: true
    path 'versions.yml', emit: versions
    tuple val(meta), path('*_prepared_confounds.tsv'), emit: confounds, optional: true

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = quote(task.ext.prefix ?: meta.id)
    def options = [
        mask ? "--mask ${quote(mask.name)}" : '',
        confounds ? "--confounds ${quote(confounds.name)}" : '',
        task.ext.write_prepared ? "--write-prepared ${prefix}_prepared.nii.gz" : '',
    ]
    """
    boldrank ica ${quote(bold.name)} ${options.join(' ')} --threads ${task.cpus} \\
        --output ${prefix}.ica --report ${prefix}_components.html ${args}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """

    stub:
    def prefix = quote(task.ext.prefix ?: meta.id)
    """
    mkdir ${prefix}.ica
    touch ${prefix}.ica/melodic_mix ${prefix}.ica/melodic_FTmix ${prefix}_components.html
    gzip < /dev/null > ${prefix}.ica/melodic_IC.nii.gz
    ${task.ext.write_prepared ? "gzip < /dev/null > ${prefix}_prepared.nii.gz" : ''}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """
}
