
-- Not parallel safe: some types need a subtransaction.
CREATE FUNCTION winnow.try_cast(value text, like_this anyelement) RETURNS anyelement
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_try_cast';
COMMENT ON FUNCTION winnow.try_cast IS
    'Converts text to the type of like_this, as in try_cast(x, NULL::numeric(5, 2)); NULL where that would fail or change the value.';
