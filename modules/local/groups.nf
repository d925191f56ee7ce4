// `boldrank bids … group --gica`, in its four steps. Each participant's runs are reduced, and later regressed, in one task.
include { formatBidsCommand ; formatMounts } from './study'

// With --overwrite, boldrank keeps a backup of an earlier result that holds labels or statistics.
def formatStepCommand(study, step, selection, order, threadCount) {
    def options = ['--gica', '--overwrite', '--gica-step', step, '--nprocs', threadCount] + (order ? ['--gica-dim', order] : [])
    return formatBidsCommand(study, 'group', selection + options)
}

process REDUCE {
    tag "${participant}"
    label 'boldrank'
    cache false
    containerOptions { formatMounts(study) }
    memory { 1.MB * (memoryMiB * 6).intdiv(5) * 2 ** (task.attempt - 1) }

    input:
    tuple val(participant), val(memoryMiB)
    val study
    val order

    output:
    val participant

    script:
    formatStepCommand(study, 'reduce', ['--participant-label', participant], order, task.cpus)
}

process COMBINE {
    label 'boldrank'
    label 'threaded'
    cache false
    containerOptions { formatMounts(study) }
    // The formula of docs/reference/performance.md, plus 20%. The memory grows with an order past 66.
    memory { 1.MB * (400 + (voxelCount * Math.max(100, 2 * order)).intdiv(12000)) * 2 ** (task.attempt - 1) }

    input:
    val ready
    val voxelCount
    val study
    val order

    output:
    val true

    script:
    formatStepCommand(study, 'combine', study.participants, order, task.cpus)
}

process REGRESS {
    tag "${participant}"
    label 'boldrank'
    cache false
    containerOptions { formatMounts(study) }
    // A run's maps, their z values and the group's maps are each smaller than the run.
    memory { 1.MB * memoryMiB * 3 * 2 ** (task.attempt - 1) }

    input:
    tuple val(participant), val(memoryMiB), val(ready)
    val study
    val order

    output:
    val participant

    script:
    formatStepCommand(study, 'regress', ['--participant-label', participant], order, task.cpus)
}

process COLLECT {
    label 'boldrank'
    label 'threaded'
    cache false
    containerOptions { formatMounts(study) }

    input:
    val ready
    val study
    val order

    output:
    val true

    script:
    formatStepCommand(study, 'collect', study.participants, order, task.cpus)
}

def listParticipants(runs) {
    return runs.groupBy { run -> run.Bold.tokenize('/')[0] }.collect { name, own -> [name, own.collect { run -> run.MemoryMiB }.max()] }
}

def readVoxelCount(run, study) {
    return new groovy.json.JsonSlurperClassic().parseText(new File(study.output, run.Sidecar).text).VoxelCount
}

workflow GROUP_ICA {
    take:
    runs // one list of all the runs that are done
    study
    order // 0 to let boldrank choose

    main:
    def participants = runs.flatMap { all -> listParticipants(all) }
    def voxelCount = runs.map { all -> [all: all] }.combine(study).map { each, paths -> each.all.collect { run -> readVoxelCount(run, paths) }.max() }
    def combined = COMBINE(REDUCE(participants, study, order).collect(), voxelCount, study, order)
    COLLECT(REGRESS(participants.combine(combined), study, order).collect(), study, order)

    emit:
    COLLECT.out
}
