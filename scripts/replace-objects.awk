# Turns the install script's sources into SQL that brings a database's functions, views and comments
# up to date. Statements that define storage are left out: src/update/ changes that by hand.
#
# A statement starts in a line's first column, and ends with the first line that ends in a semicolon,
# not counting comments and dollar-quoted text.

!quote && /^CREATE ((UNIQUE|UNLOGGED) )?(TABLE|INDEX|SEQUENCE|TYPE|DOMAIN) |^ALTER TABLE / {
    skipping = 1
}

!quote && /^CREATE (FUNCTION|PROCEDURE|AGGREGATE|VIEW|TRIGGER) / {
    sub(/^CREATE/, "CREATE OR REPLACE")
}

!skipping {
    print
}

{
    for (rest = $0; match(rest, /\$[a-z_]*\$/); rest = substr(rest, RSTART + RLENGTH)) {
        tag = substr(rest, RSTART, RLENGTH)
        if (!quote)
            quote = tag
        else if (tag == quote)
            quote = ""
    }
    sub(/[ \t]*--.*/, "", rest)
    if (!quote && rest ~ /;$/)
        skipping = 0
}
