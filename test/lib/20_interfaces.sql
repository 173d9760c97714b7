-- The events of an interface's last run, as 'check partial, load succeeded'.
CREATE FUNCTION t.events(interface text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    last_run bigint := t.last_run(interface);
BEGIN
    RETURN (SELECT string_agg(event || ' ' || status, ', ' ORDER BY position) FROM winnow.event_runs WHERE run_id = last_run);
END $$;
