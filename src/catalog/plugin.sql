CREATE TABLE winnow._plugin (
    name        text PRIMARY KEY,
    command     text[] NOT NULL,
    time_limit  interval NOT NULL,
    description text
);

CREATE TABLE winnow._plugin_grant (
    plugin  text REFERENCES winnow._plugin ON DELETE CASCADE,
    grantee regrole,
    PRIMARY KEY (plugin, grantee)
);

CREATE FUNCTION winnow.add_plugin(name text, command text[], time_limit interval = '1 minute', description text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_plugin';
COMMENT ON FUNCTION winnow.add_plugin IS 'Registers a program and its arguments for external events and validations. For superusers.';

CREATE FUNCTION winnow.alter_plugin(
    name text, command text[] = NULL, time_limit interval = NULL, description text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_plugin';
COMMENT ON FUNCTION winnow.alter_plugin IS 'Changes the given arguments of a plugin, and resets those named in reset.';

CREATE FUNCTION winnow.drop_plugin(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_plugin';
COMMENT ON FUNCTION winnow.drop_plugin IS 'Removes a plugin. A run that needs it then fails.';

CREATE FUNCTION winnow.grant_plugin(name text, role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_grant_plugin';
COMMENT ON FUNCTION winnow.grant_plugin IS 'Lets a role, and its members, use a plugin.';

CREATE FUNCTION winnow.revoke_plugin(name text, role regrole)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_revoke_plugin';
COMMENT ON FUNCTION winnow.revoke_plugin IS 'Takes back what grant_plugin gave.';

-- A command may hold a secret.
CREATE VIEW winnow.plugins WITH (security_barrier) AS
SELECT name, CASE WHEN rolsuper THEN command END AS command, time_limit, description,
       ARRAY(SELECT grantee FROM winnow._plugin_grant WHERE plugin = name ORDER BY grantee::text) AS granted_to
FROM winnow._plugin, pg_roles
WHERE rolname = current_user
  AND (rolsuper OR EXISTS (SELECT FROM winnow._plugin_grant WHERE plugin = name AND pg_has_role(grantee, 'USAGE')));
COMMENT ON VIEW winnow.plugins IS 'The plugins that you may use. Only a superuser sees their commands.';
