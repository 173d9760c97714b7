-- Its result has more columns.
DROP FUNCTION winnow.profile(regclass, text);
