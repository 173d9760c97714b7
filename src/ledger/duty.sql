CREATE FUNCTION winnow.grant_duty(duty text, role regrole, owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_grant_duty';
COMMENT ON FUNCTION winnow.grant_duty IS 'Makes a role an operator or a reviewer of all that the owner, by default you, registers.';

CREATE FUNCTION winnow.revoke_duty(duty text, role regrole, owner regrole = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_revoke_duty';
COMMENT ON FUNCTION winnow.revoke_duty IS 'Takes back what grant_duty gave.';

CREATE VIEW winnow.duties WITH (security_barrier) AS
SELECT owner, grantee AS role, duty FROM winnow._duty WHERE winnow._sees(owner) AND grantee IN (SELECT oid FROM pg_roles);
COMMENT ON VIEW winnow.duties IS 'Who operates and who reviews for each owner that you are, or work for.';
