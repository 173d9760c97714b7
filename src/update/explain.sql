-- It has a new column.
DROP FUNCTION winnow.explain(text);
