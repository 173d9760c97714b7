-- Field actions and value maps.
SELECT no_plan();
SET client_min_messages = warning;

CREATE TABLE client (id integer PRIMARY KEY, name text, land text NOT NULL, tier integer, kind text, origin text,
                     note text DEFAULT 'none', since date DEFAULT '2000-01-01', fax text, shout text);
CREATE TABLE client_in (id text, full_name text, land text, tier text, type text, "Note" text, junk text);
INSERT INTO client_in VALUES ('1', 'Ann', 'Eire', ' gold', 'P', 'x', 'j'), ('2', 'Bo', 'Hellas', 'n/a', NULL, 'x', 'j'),
                             ('3', 'Cy', 'Hellas', 'TIN', 'P', 'x', 'j'), ('4', 'Di', 'Suomi', 'Gold ', 'C', 'x', 'j');
CALL t.register('client');
SELECT winnow.add_value_map('land', '{"Eire": "IE", "Suomi": "FI"}');
SELECT winnow.add_value_map('tier', '{"gold": 1, "tin": 3, "n/a": null}');
SELECT winnow.add_value_map('kind');
INSERT INTO vm_kind VALUES ('P', 'person'), ('C', 'company');
SELECT winnow.map('client.src', 'name', 'full_name');
SELECT winnow.map('client.src', 'land', value_map => 'land');
SELECT winnow.map('client.src', 'tier', 'lower(trim(tier))', 'tier');
SELECT winnow.map('client.src', 'kind', 'type', 'kind');
SELECT winnow.map('client.src', 'origin', $$'legacy'$$);
SELECT winnow.map('client.src', 'shout', 'upper(full_name)');
SELECT winnow.map('client.src', 'note', comment => 'Free text stays behind');
SELECT winnow.map('client.src', 'junk');

SELECT is((SELECT string_agg(field || ' ' || action, ', ' ORDER BY column_number) FROM winnow.mappings),
          'id copy, name copy, land value_map, tier expression_value_map, kind value_map, origin default, '
          'note not_used, since default, fax none, shout expression, junk not_used',
          'every target field shows with its action, or with none');
SELECT is((SELECT count(*) FROM winnow.explain('client') WHERE pass IS DISTINCT FROM 1), 0::bigint,
          'a look-up stays in the one pass');
SELECT is(t.run('client'), 'partial: read 4, rejected 2, loaded 2', 'a value with no entry rejects its row');
SELECT is(t.rows('SELECT id, land, tier, kind, origin, note, shout FROM client'),
          '(1,IE,1,person,legacy,none,ANN) (4,FI,1,company,legacy,none,DI)', 'each action gives its value');
SELECT is(t.findings('client'), '2 unmapped, 3 unmapped', 'an unmapped value is not also called missing');
SELECT is(t.rows('SELECT value_map, field, value, count FROM winnow.unmapped_values'), '(land,land,Hellas,2)',
          'an unmapped value shows with its count');
SELECT is(t.rows('SELECT message FROM winnow.log'), '', 'a column that is declared not used draws no notice');
SELECT FROM winnow.try_run('client', dry_run => true);
SELECT is((SELECT count FROM winnow.unmapped_values), 2::bigint, 'a rehearsal does not count the same rows again');

SELECT winnow.alter_value_map('land', '{"Hellas": "GR"}');
SELECT is(t.outcome(winnow.reprocess('client')), 'succeeded: read 2, loaded 2', 'adding the entry and reprocessing loads the rows');
SELECT is(t.rows('SELECT id, land, tier, kind FROM client WHERE id IN (2, 3)'), '(2,GR,,) (3,GR,3,person)',
          'NULL stays NULL, and an entry may say NULL');
SELECT is_empty('TABLE winnow.unmapped_values', 'nothing is unmapped then');

SELECT winnow.add_value_map('land', '{"Eire": "IRL"}');
SELECT is(t.rows('vm_land'), '(Eire,IRL)', 'registering a map again with pairs replaces its entries');
SELECT winnow.add_value_map('kind');
SELECT is((SELECT count(*) FROM vm_kind), 2::bigint, 'and without pairs keeps them');

-- Past the values that are fetched one by one, and as a barrier.
CALL t.feed('many', 'id integer, code text', mode => 'replace');
SELECT winnow.alter_target('many', max_rejects => '100%') \gset
INSERT INTO many_in SELECT n, 'k' || n FROM generate_series(1, 1000) AS n;
SELECT winnow.add_value_map('code', (SELECT jsonb_object_agg('k' || n, n * 2) FROM generate_series(1, 1000) AS n WHERE n % 100 > 0));
SELECT winnow.map('many.src', 'code', value_map => 'code');
SELECT is(t.run('many'), 'partial: read 1000, rejected 10, loaded 990', 'a large map is read whole');
SET winnow.fuse = off;
SELECT is(t.run('many'), 'partial: read 1000, rejected 10, loaded 990', 'the push rejects the same as SQL');
RESET winnow.fuse;
SELECT is_empty('SELECT FROM many WHERE code::integer <> id * 2', 'each row has its own entry''s value');

SELECT alike(t.error($$SELECT winnow.map('many.src', 'code', value_map => 'cod')$$), 'value map "cod" does not exist%',
             'a misspelt map is named');
SELECT alike(t.error($$SELECT winnow.map('many.src', 'cod')$$), '%has a column "cod"', 'so is a misspelt field that is not used');
SELECT alike(t.error($$SELECT winnow.add_value_map('bad', '["a"]')$$), 'pairs must be a JSON object%', 'pairs must be an object');
SELECT alike(t.error($$SELECT winnow.drop_value_map('code')$$), '%is used by field "code" of source "many.src"%',
             'a map in use cannot be dropped');
CREATE TABLE vm_mine (legacy text PRIMARY KEY, target text);
SELECT alike(t.error($$SELECT winnow.add_value_map('mine', '{}')$$), '%vm_mine is in the way%', 'a table of the user''s is not written over');
SELECT winnow.drop_map('many.src', 'code'), winnow.drop_value_map('code');
SELECT hasnt_table('vm_code', 'dropping a map drops its table');

CREATE ROLE mapping_other;
GRANT USAGE ON SCHEMA winnow TO mapping_other;
SET ROLE mapping_other;
SELECT alike(t.error($$SELECT winnow.alter_value_map('land', '{"a": "b"}')$$), '%belongs to another role', 'another role cannot edit a map');
SELECT alike(t.error($$SELECT winnow.look_up('vm_land', 'Eire')$$), 'permission denied%', 'nor read it');
SELECT is_empty('TABLE winnow.mappings', 'nor see the fields');
RESET ROLE;

CALL t.feed('rate', 'code numeric, amount numeric', $$('low', '1.250,5')$$);
SELECT winnow.alter_source('rate', 'src', options => '{"group_mark": "."}'), winnow.add_value_map('rates', '{"low": 1.125}') \g /dev/null
SELECT winnow.map('rate.src', 'code', value_map => 'rates'), t.run('rate') \g /dev/null
SELECT is(t.rows('rate'), '(1.125,1250.5)', 'a value map''s numbers are not read with the source''s marks');

CALL t.feed('visit', 'id integer PRIMARY KEY, note text, day text', $$(1, NULL, NULL)$$);
SET DateStyle = 'ISO, MDY';
SELECT winnow.map('visit.src', 'note', $$'first'$$) \gset
SET DateStyle = 'ISO, DMY';
SELECT winnow.map('visit.src', 'day', $$date '01/02/2024' + (row_number() OVER (ORDER BY id) + (SELECT count(*) FROM visit AS "Field" WHERE false))::integer$$) \gset
RESET DateStyle;
SELECT is(t.run('visit') || t.rows('visit'), 'succeeded: read 1, loaded 1(1,first,2024-02-02)', 'a field with a window keeps its own settings');

SELECT * FROM finish();
