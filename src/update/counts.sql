-- Version 0.1.0 merged no rows, and did not measure what a run did to the table: those counts stay null.
ALTER TABLE winnow._run
    ADD rows_merged bigint NOT NULL DEFAULT 0, ADD rows_inserted bigint, ADD rows_updated bigint, ADD rows_removed bigint;
ALTER TABLE winnow._input
    ADD rows_merged bigint NOT NULL DEFAULT 0, ADD rows_inserted bigint, ADD rows_updated bigint, ADD rows_removed bigint;
ALTER TABLE winnow._input ADD strategy text, ADD workers integer, ADD found_empty boolean NOT NULL DEFAULT false;
DROP FUNCTION winnow._page_run, winnow._page_targets;
ALTER TABLE winnow._run ADD undone_by bigint;
ALTER TABLE winnow._evidence ADD merged bytea, ADD deletes bytea;
DROP FUNCTION winnow._row_record;
