// Quotes a name as one shell argument. A staged file's toString() leaves $ unescaped, so its `name` is used.
def quote(name) {
    return "'./" + name.toString().replace("'", "'\\''") + "'"
}

process BOLDRANK_DIMEST {
    tag "${meta.id}"
    label 'process_low'
    label 'boldrank'
    memory { 1.MB * (meta.memory_mib ?: 4096) * 2 ** (task.attempt - 1) }

    input:
    tuple val(meta), path(bold), path(mask), path(confounds)

    output:
    tuple val(meta), path('*_dimest.json'), emit: sidecar
    tuple val(meta), env('ORDER'), emit: order
    tuple val(meta), path('*_judged_mask.nii.gz'), emit: mask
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
    ORDER=\$(boldrank dimest ${quote(bold.name)} ${options.join(' ')} --threads ${task.cpus} \\
        --output ${prefix}_dimest.json --write-mask ${prefix}_judged_mask.nii.gz ${args})
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """

    stub:
    def prefix = quote(task.ext.prefix ?: meta.id)
    """
    ORDER=2
    echo '{}' > ${prefix}_dimest.json
    gzip < /dev/null > ${prefix}_judged_mask.nii.gz
    ${task.ext.write_prepared ? "gzip < /dev/null > ${prefix}_prepared.nii.gz" : ''}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """
}
