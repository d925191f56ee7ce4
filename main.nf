#!/usr/bin/env nextflow
// `boldrank bids`, with one task for each run that its manifest lists as not up to date. The tasks write to the output
// directory themselves, so boldrank alone decides what is stale and protects labels. docs/reference/nextflow.md is the manual.
include { ESTIMATE ; GROUP ; LIST_RUNS } from './modules/local/bids'
include { GROUP_ICA } from './modules/local/groups'
include { MELODIC } from './modules/local/melodic'
include { SIMULATE } from './modules/local/simulate'

def readJson(path) {
    return new groovy.json.JsonSlurperClassic().parseText(path.text)
}

// From Nextflow 26 on, every parameter arrives as text.
def isEnabled(value) {
    return value.toString().toBoolean()
}

def toFile(path) {
    return file(path.toString(), glob: false)
}

def resolveExisting(path) {
    return file(path.toString(), glob: false, checkIfExists: true).toRealPath()
}

// Returns a list that holds boldrank's flag for a parameter, or is empty if the parameter has no value.
def formatOption(name, value) {
    return value in [null, false, ''] ? [] : ["--${name.replace('_', '-')}=${[value].flatten().join(',')}".toString()]
}

def formatLabels(name, labels) {
    if (labels instanceof Number) {
        error("Nextflow reads --${name} as the number ${labels}, without any leading zero. Add the prefix, as in sub-01.")
    }
    return formatOption(name, labels)
}

// The prepared run's outlier volumes are filled, so MelodicDim's allowance for them does not apply.
def describeMelodicJob(run, outdir) {
    def sidecar = readJson(outdir.resolve(run.Sidecar))
    return [
        Name: run.Name,
        MemoryMiB: run.MemoryMiB,
        Prepared: run.Prepared,
        Mask: run.Mask,
        Order: sidecar.ComponentCount,
        RepetitionTime: sidecar.RepetitionTime,
        InputDigest: sidecar.InputDigest,
    ]
}

def logSummary(names, finishedNames) {
    def failedNames = names - finishedNames
    log.info("Runs: ${names.size() - failedNames.size()} done, ${failedNames.size()} failed.")
    if (failedNames) {
        log.warn("Failed runs, each with its cause in its task's .command.err:\n  ${failedNames.join('\n  ')}")
    }
}

workflow {
    if (!params.preset || !params.outdir || !(params.input || isEnabled(params.simulate))) {
        error('Give --input FMRIPREP_DIR, --outdir OUT, and --preset feat, aroma or none.')
    }
    def outdir = toFile(params.outdir).toAbsolutePath().normalize()
    if (params.input && outdir.startsWith(resolveExisting(params.input))) {
        error('--outdir lies in the input directory, which boldrank never changes. Choose another.')
    }
    if (params.args.toString() == 'true') {
        error("--args has no value. Join the two with an equals sign, as in --args='--no-report'.")
    }
    def withMelodic = isEnabled(params.melodic)
    def switches = ['--write-prepared': withMelodic, '--ica': isEnabled(params.ica), '--write-feat': isEnabled(params.write_feat), '--clean': isEnabled(params.clean)]
    def options = ['preset', 'join', 'clean_space', 'max_mean_fd'].collectMany { name -> formatOption(name, params[name]) } +
        ['session_label', 'task_id', 'space', 'exclude'].collectMany { name -> formatLabels(name, params[name]) } +
        params.args.tokenize() +
        switches.keySet().findAll { flag -> switches[flag] }.toList()
    def participants = formatLabels('participant_label', params.participant_label)
    def filter = params.bids_filter_file ? resolveExisting(params.bids_filter_file).text : '{}'
    // A container can mount only a directory that exists.
    outdir.mkdirs()
    def dataset = params.input ? channel.value(resolveExisting(params.input)) : SIMULATE()
    def study = dataset.map { root -> [input: root.toString(), output: outdir.toString(), options: options, participants: participants, filter: filter] }

    def runs = LIST_RUNS(study, params.cpus).flatMap { manifest -> readJson(manifest) }
    def finished = ESTIMATE(runs.filter { run -> !run.UpToDate }, study).mix(runs.filter { run -> run.UpToDate })
    def allFinished = finished.toSortedList { a, b -> a.Bold <=> b.Bold }.filter { each -> !each.isEmpty() }
    def groupIca = isEnabled(params.gica) ? GROUP_ICA(allFinished, study, params.gica_dim ? params.gica_dim.toString().toInteger() : 0) : channel.empty()
    // The table takes the flags of the group ICA, so it is written after that.
    GROUP(allFinished.concat(groupIca).toList().filter { each -> !each.isEmpty() }.map { _each -> true }, study)

    def delivered = withMelodic ? MELODIC(finished.map { run -> describeMelodicJob(run, outdir) }, study).map { job, _directory -> job } : finished
    runs.map { run -> run.Name }.toSortedList()
        .concat(delivered.map { run -> run.Name }.toList())
        .toList()
        .filter { lists -> !lists[0].isEmpty() }
        .subscribe { lists -> logSummary(lists[0], lists[1]) }
}
