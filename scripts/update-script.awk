# Writes one part of the update script. It reads the last release's install script, and then the
# sources of today's.
#
#   part=storage   the tables, sequences and types that the release lacks, with their indexes
#   part=objects   new indexes of older tables, and every function, view and comment, to be replaced
#
# src/update/ goes between the two, and changes by hand the storage that the release has.
#
# A statement starts in a line's first column, and ends with the first line that ends in a semicolon,
# not counting comments and dollar-quoted text.

# The table, sequence or type that a statement defines, indexes or alters, if any.
function storage_of(statement) {
    if (statement !~ /^CREATE ((UNIQUE|UNLOGGED) )?(TABLE|INDEX|SEQUENCE|TYPE|DOMAIN) |^ALTER TABLE /)
        return ""
    match(statement, /winnow\.[a-z_0-9]+/)
    return substr(statement, RSTART, RLENGTH)
}

function part_of(statement, storage) {
    if (storage == "")
        return "objects"
    if (!(storage in released))
        return "storage"
    return statement ~ /^CREATE (UNIQUE )?INDEX / && !(statement in released) ? "objects" : ""
}

function end_statement(statement,    storage) {
    storage = storage_of(statement)
    if (FILENAME == ARGV[1]) {
        released[storage] = released[statement] = 1
    } else if (part_of(statement, storage) == part) {
        if (statement ~ /^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW|TRIGGER) /)
            sub(/^CREATE/, "CREATE OR REPLACE", statement)
        printf "%s", statement
    }
}

# Comments, and the rest of a BEGIN ATOMIC body.
pending == "" && !/^[A-Z]/ {
    end_statement($0 "\n")
    next
}

{
    pending = pending $0 "\n"
    for (rest = $0; match(rest, /\$[a-z_]*\$/); rest = substr(rest, RSTART + RLENGTH)) {
        tag = substr(rest, RSTART, RLENGTH)
        if (!quote)
            quote = tag
        else if (tag == quote)
            quote = ""
    }
    sub(/[ \t]*--.*/, "", rest)
    if (!quote && rest ~ /;$/) {
        end_statement(pending)
        pending = ""
    }
}
