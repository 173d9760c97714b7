-- The SQL files of this folder, in name order, make the database that each pgTAP file starts from.
CREATE EXTENSION pg_winnow;
CREATE EXTENSION pgtap;
