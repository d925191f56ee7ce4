// FSL's ICA, on the prepared run and its mask, at the order that boldrank found.
include { formatMounts } from './study'
include { quote } from '../shell'

process MELODIC {
    tag "${job.Name}"
    label 'one_run'
    containerOptions { formatMounts(study) }
    publishDir path: { "${study.output}/derivatives/melodic" }, mode: 'copy', overwrite: false
    // MELODIC needs several times boldrank's memory. Retries correct a factor that is too low.
    memory { 1.MB * job.MemoryMiB * 6 * 2 ** (task.attempt - 1) }

    input:
    val job
    val study

    output:
    tuple val(job), path('*.ica')

    script:
    def args = task.ext.args ?: ''
    def ica = quote("${job.Name}.ica")
    def published = quote("${study.output}/derivatives/melodic/${job.Name}.ica")
    """
    melodic -i ${quote(study.output + '/' + job.Prepared)} -m ${quote(study.output + '/' + job.Mask)} -o ${ica} \\
        -d ${job.Order} --nobet ${job.RepetitionTime ? "--tr=${job.RepetitionTime}" : ''} ${args}
    # MELODIC exits with 0 when it gives up.
    if [[ ! -s ${ica}/melodic_mix ]] || ! ls ${ica}/melodic_IC.* > /dev/null; then
        echo 'error: MELODIC wrote no components. See its log.txt.' >&2
        exit 1
    fi
    if [[ -e ${published} ]] && ! cmp -s ${ica}/melodic_mix ${published}/melodic_mix; then
        echo error: ${published} holds another decomposition, which is never replaced. Move it away. >&2
        exit 1
    fi
    """
}
