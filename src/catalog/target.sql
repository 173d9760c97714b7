CREATE FUNCTION winnow.add_area(name text) RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_area';
COMMENT ON FUNCTION winnow.add_area IS 'Registers an area, which groups targets. add_target does so too.';

CREATE FUNCTION winnow.drop_area(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_area';
COMMENT ON FUNCTION winnow.drop_area IS 'Removes an area. Its targets stay.';

CREATE FUNCTION winnow.add_target(
    name text, relation regclass, mode text = 'insert', area text = NULL, priority integer = NULL,
    key text[] = NULL, max_rejects text = NULL, allow_empty boolean = false, totals text[] = NULL,
    reject_together text[] = NULL, description text = NULL,
    prefer text = NULL, keep_undo integer = 3, exclusive boolean = false, max_missing text = NULL, on_remove text = NULL,
    history text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_target';
COMMENT ON FUNCTION winnow.add_target IS 'Registers a table to load, or replaces its definition.';

CREATE FUNCTION winnow.alter_target(
    name text, relation regclass = NULL, mode text = NULL, area text = NULL, priority integer = NULL,
    key text[] = NULL, max_rejects text = NULL, allow_empty boolean = NULL, totals text[] = NULL,
    reject_together text[] = NULL, description text = NULL, reset text[] = NULL,
    prefer text = NULL, keep_undo integer = NULL, exclusive boolean = NULL, max_missing text = NULL, on_remove text = NULL,
    history text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_target';
COMMENT ON FUNCTION winnow.alter_target IS 'Changes the given arguments of a target, and resets those named in reset.';

CREATE FUNCTION winnow.drop_target(name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_target';
COMMENT ON FUNCTION winnow.drop_target IS 'Removes a target and all that is registered on it. Its table, history and standing fixes stay.';

CREATE FUNCTION winnow.set_status(scope text, status text, rule text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_set_status';
COMMENT ON FUNCTION winnow.set_status IS 'Sets a scope, or one of its rules, to active, development, documentation or inactive.';

CREATE VIEW winnow.areas WITH (security_barrier) AS
SELECT s.name, s.status, s.owner, r.run_id AS last_run_id, r.status AS last_status, r.started_at AS last_run,
       r.rows_loaded AS rows, r.duration
FROM winnow._scope AS s LEFT JOIN winnow._run AS r ON r.run_id = s.last_run_id
WHERE s.kind = 'area' AND winnow._sees(s.owner);
COMMENT ON VIEW winnow.areas IS 'Your areas, each with its last run.';

CREATE VIEW winnow.targets WITH (security_barrier) AS
SELECT name, winnow._relation(t.relation) AS relation, t.mode, t.area, t.priority, t.key, t.max_rejects, t.allow_empty,
       t.totals, t.reject_together, t.description, s.status, s.owner, t.schema_name, t.search_path, t.date_style,
       t.time_zone, r.run_id AS last_run_id, r.status AS last_status, r.started_at AS last_run,
       r.rows_loaded AS rows, r.duration, t.prefer, t.keep_undo, t.exclusive, t.max_missing, t.on_remove, t.history
FROM winnow._target AS t JOIN winnow._scope AS s USING (name) LEFT JOIN winnow._run AS r ON r.run_id = s.last_run_id
WHERE winnow._sees(s.owner);
COMMENT ON VIEW winnow.targets IS 'Your targets, each with its last run.';
