\echo Use "CREATE EXTENSION pg_winnow" to load this file. \quit

-- Names that start with an underscore are internal.
