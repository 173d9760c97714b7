CREATE FUNCTION winnow.reassign_owned(old_role regrole, new_role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_reassign_owned';
COMMENT ON FUNCTION winnow.reassign_owned IS
    'Gives all that a role has registered, and its history, to another role. Use it beside REASSIGN OWNED.';
