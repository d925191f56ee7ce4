// Quotes users' text as shell arguments in a task's script.

def quote(text) {
    return "'" + text.toString().replace("'", "'\\''") + "'"
}

def quoteAll(values) {
    return values.collect { value -> quote(value) }.join(' ')
}

// A staged file's toString() has backslashes before some special characters, but none before $.
def quoteFile(staged) {
    return quote("./${staged.name}")
}
