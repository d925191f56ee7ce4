// Quotes a name as one shell argument. A staged file's toString() leaves $ unescaped, so its `name` is used.
def quote(name) {
    return "'./" + name.toString().replace("'", "'\\''") + "'"
}

process BOLDRANK_REML {
    tag "${meta.id}"
    label 'process_low'
    label 'boldrank'
    memory { 1.MB * (meta.memory_mib ?: 4096) * 2 ** (task.attempt - 1) }

    input:
    tuple val(meta), path(bold), path(mask), path(design)

    output:
    tuple val(meta), path('*_reml.json'), emit: sidecar
    path 'versions.yml', emit: versions

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def prefix = quote(task.ext.prefix ?: meta.id)
    def options = [mask ? "--mask ${quote(mask.name)}" : '', design ? "--design ${quote(design.name)}" : '']
    """
    boldrank reml ${quote(bold.name)} ${options.join(' ')} --threads ${task.cpus} --output ${prefix}_reml.json ${args}
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """

    stub:
    def prefix = quote(task.ext.prefix ?: meta.id)
    """
    echo '{}' > ${prefix}_reml.json
    printf '"%s":\\n    boldrank: %s\\n' '${task.process}' "\$(boldrank --version)" > versions.yml
    """
}
