// The steps of `boldrank bids`. Nextflow caches none of them: boldrank's cache keys cover the inputs' content, the
// options and boldrank's own code, and it skips what is up to date.
include { formatBidsCommand ; formatMounts } from './study'

process LIST_RUNS {
    label 'boldrank'
    cache false
    containerOptions { formatMounts(study) }

    input:
    val study
    val threadCount

    output:
    path 'manifest.json'

    script:
    """
    ${formatBidsCommand(study, 'participant', study.participants + ['--nprocs', threadCount])} --dry-run --json > manifest.json
    """
}

process ESTIMATE {
    tag "${run.Name}"
    label 'boldrank'
    label 'one_run'
    label 'threaded'
    cache false
    containerOptions { formatMounts(study) }
    // The estimate is accurate to 20%. A run with no MemoryMiB has an unreadable header, and fails at once.
    memory { 1.MB * ((run.MemoryMiB ?: 512) * 6).intdiv(5) * 2 ** (task.attempt - 1) }

    input:
    val run
    val study

    output:
    val run

    script:
    """
    ${formatBidsCommand(study, 'participant', ['--only', run.Bold])} --nprocs ${task.cpus}
    """
}

process GROUP {
    label 'boldrank'
    label 'one_run'
    cache false
    containerOptions { formatMounts(study) }

    input:
    val ready
    val study

    script:
    """
    ${formatBidsCommand(study, 'group', study.participants)}
    """
}
