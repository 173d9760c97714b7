# shellcheck shell=bash
# Ten constraints on nested documents: check_table's counts, and check_document's verdicts.

feed=../../../shared/data/usgs-earthquakes/earthquakes.json
views=()
[ ! -e "$feed" ] || views=({counts,invalid}_{sql,jsonpath,winnow})

setup() {
    local view
    [ -e "$feed" ] || return 0
    sql -v rows="$ROWS" -v feed="$feed" -f documents.sql
    for view in "${views[@]}"; do
        [ "$(sql -c "TABLE $view")" = "$(sql -c "TABLE ${view%_*}_sql")" ] || die "$view differs from plain SQL"
    done
}

round() {
    local view
    touch "${scratch:?}/figures"
    for view in "${views[@]}"; do
        timed "documents_$view" "TABLE $view"
    done
}

summary() {
    local view
    [ -e "$feed" ] || echo 'skipped: the USGS feed is not in ../shared/data'
    for view in "${views[@]}"; do
        [[ $view = *_winnow ]] || ratio "documents_$view" "documents_${view%_*}_winnow"
    done
}
