# shellcheck shell=bash disable=SC2154 # run sets $scratch and $top
# A real file, OurAirports' runways repeated under new ids, through "winnow load" and through \copy.

runways=$top/../shared/data/ourairports/runways.csv

setup() {
    [ -e "$runways" ] || return 0
    sql -f - <<END
CREATE TABLE runway (
    id bigint PRIMARY KEY, airport_ref integer NOT NULL, airport_ident varchar(8) NOT NULL, length_ft integer,
    width_ft integer, surface text, lighted boolean NOT NULL, closed boolean NOT NULL,
    le_ident text, le_latitude_deg float8, le_longitude_deg float8, le_elevation_ft integer, "le_heading_degT" real,
    le_displaced_threshold_ft integer,
    he_ident text, he_latitude_deg float8, he_longitude_deg float8, he_elevation_ft integer, "he_heading_degT" real,
    he_displaced_threshold_ft integer);
\\copy runway FROM '$runways' CSV HEADER
INSERT INTO runway SELECT (jsonb_populate_record(r, jsonb_build_object('id', id + n * 10000000))).*
FROM runway AS r, generate_series(1, $ROWS / (SELECT count(*) FROM runway)) AS n;
\\copy runway TO '$scratch/runways.csv' CSV HEADER
END
    digest runway >"$scratch/expected"
}

round() {
    [ -e "$runways" ] || { record skipped_for_lack_of_data 0 && return; }
    sql -c 'TRUNCATE runway' -c CHECKPOINT
    timed runways_copy "\\copy runway FROM '$scratch/runways.csv' CSV HEADER"
    sql -c 'TRUNCATE runway' -c CHECKPOINT
    timed_command runways_winnow winnow load --quiet --again runway "$scratch/runways.csv"
    [ "$(digest runway)" = "$(cat "$scratch/expected")" ] || die 'winnow load gave other rows than COPY'
}

summary() {
    [ ! -e "$runways" ] || ratio runways_winnow runways_copy
}
