// How a task reaches the study. Its directories are passed as text and mounted, because Nextflow lets the shell expand a $
// in a path that it stages.
include { quote ; quoteAll } from '../shell'

def formatMounts(study) {
    def flag = workflow.containerEngine in ['apptainer', 'singularity'] ? '--bind' : '--volume'
    return "${flag} ${quote(study.input + ':' + study.input + ':ro')} ${flag} ${quote(study.output + ':' + study.output)}"
}

// The start of a call to `boldrank bids`. `selection` holds the flags that select participants or runs.
def formatBidsCommand(study, level, selection) {
    return "printf %s ${quote(study.filter)} > filter.json\n" +
        "boldrank bids ${quoteAll([study.input, study.output, level] + study.options + selection)} --bids-filter-file filter.json"
}
