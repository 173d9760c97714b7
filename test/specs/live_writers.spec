# An application writes to the target, its parents and its sequence while a run is at work.

setup
{
    SET client_min_messages = error;
    CREATE TABLE maker (id integer PRIMARY KEY);
    CREATE TABLE part (id serial PRIMARY KEY, maker integer REFERENCES maker, note text);
    CREATE TABLE part_in (id, maker, note) AS VALUES (1, 1, 'new'), (50, 2, 'new');
    INSERT INTO maker VALUES (1), (2);
    INSERT INTO part (maker, note) VALUES (1, 'old'), (1, 'other');
    SELECT FROM winnow.add_target('part', 'part', 'merge'), winnow.add_source('part', 'src', 'part_in');
}

teardown
{
    SELECT FROM winnow.drop_target('part');
    DROP TABLE part, maker, part_in;
}

session run
setup { SET client_min_messages = error; }
step run_begin { BEGIN; }
step run { SELECT status, rows_inserted, rows_updated, rows_removed FROM winnow.try_run('part'); }
step run_commit { COMMIT; }
step replaces { SELECT FROM winnow.alter_target('part', mode => 'replace'); }
step look { SELECT * FROM part ORDER BY id; }

session app
step app_begin { BEGIN; }
step delete_part { DELETE FROM part WHERE id = 1; }
step write_parts { UPDATE part SET note = 'edited'; INSERT INTO part VALUES (40, 1, 'added'); }
step delete_maker { DELETE FROM maker WHERE id = 2; }
step draw { SELECT nextval('part_id_seq'); }
step app_commit { COMMIT; }

# A row that is deleted while it is merged is inserted by the next try.
permutation app_begin delete_part run app_commit look

# A row that is added while the table is emptied stays.
permutation replaces app_begin write_parts run app_commit look

# The parents are locked.
permutation run_begin run delete_maker run_commit

# A sequence that is in use is moved without waiting.
permutation app_begin draw run draw app_commit
