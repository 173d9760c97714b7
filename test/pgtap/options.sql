-- The options for keys, matches and feeds are stored, shown and exported, and those that cannot work are refused.
SELECT no_plan();

CREATE TABLE party (id integer PRIMARY KEY, email text, active boolean, valid_from timestamptz, valid_to timestamptz, since date NOT NULL);
CREATE TABLE buy (id integer PRIMARY KEY, party_id integer);
CREATE TABLE log (n integer);
CREATE TABLE crm ("No" text, "Mail" text, fax text, seq bigint, at timestamptz, op text);

CREATE FUNCTION refuses(call text, pattern text) RETURNS text LANGUAGE sql
RETURN matches(t.error('SELECT winnow.' || call), pattern, call || ' is refused');

SELECT refuses(format($$add_target('party', 'party', %s)$$, options), pattern) FROM (VALUES
    ($$keep_undo => -1$$, 'keep_undo of 0 or more'),
    ($$max_missing => '5%'$$, 'only the modes sync and replace'),
    ($$mode => 'sync', max_missing => 'half'$$, 'invalid max_missing'),
    ($$prefer => 'colour'$$, '"colour" does not exist'),
    ($$prefer => 'id; SELECT 1'$$, 'not an ORDER BY list'),
    ($$prefer => 'count(*)'$$, 'more than one row'),
    ($$on_remove => 'active = false'$$, 'only the modes sync and merge'),
    ($$mode => 'sync', on_remove => 'valid_to = now()'$$, 'more than constants'),
    ($$mode => 'sync', on_remove => 'active = false FROM buy'$$, 'not a SET list'),
    ($$mode => 'sync', on_remove => 'active = 7'$$, 'is of type boolean'),
    ($$mode => 'sync', key => '{id}', on_remove => 'id = 0'$$, 'a column of its key'),
    ($$mode => 'sync', history => '{valid_from,valid_to}'$$, 'needs a key'),
    ($$key => '{id}', history => '{valid_from,valid_to}'$$, 'only the modes sync and merge'),
    ($$mode => 'merge', key => '{id}', history => '{valid_from}'$$, 'two columns'),
    ($$mode => 'merge', key => '{id}', history => '{valid_from,email}'$$, 'timestamp or date column "email"'),
    ($$mode => 'merge', key => '{id}', history => '{valid_from,since}'$$, 'NOT NULL'),
    ($$mode => 'merge', key => '{id,valid_from}', history => '{valid_from,valid_to}'$$, 'both in its key'),
    ($$mode => 'merge', key => '{id}', history => '{valid_from,valid_to}', on_remove => 'active = false'$$, 'either')) AS v (options, pattern);

SELECT FROM winnow.add_target('party', 'party', 'merge', 'move', prefer => '_source DESC, since', keep_undo => 0, on_remove => 'active = false');
SELECT FROM winnow.alter_target('party', description => 'People');
SELECT is(t.rows('SELECT prefer, keep_undo, on_remove FROM winnow.targets'), '("_source DESC, since",0,"active = false")', 'alter_target keeps the new options');
SELECT FROM winnow.alter_target('party', reset => '{keep_undo}');
SELECT is((SELECT keep_undo FROM winnow.targets), 3, 'and resets one to its default');

SELECT refuses(format($$add_source('party', 'crm', %s)$$, options), pattern) FROM (VALUES
    ($$'crm', key => '{No,No}'$$, 'twice in its key'),
    ($$from_source => 'party.nobody'$$, 'does not exist'),
    ($$'crm', delete_when => 'op'$$, 'must be type boolean'),
    ($$'crm', latest_by => 'seq + op'$$, 'operator does not exist'),
    ($$watermark => 'seq'$$, 'needs an origin'),
    ($$'crm', watermark => 'colour'$$, 'no such column'),
    ($$'crm', watermark => 'op'$$, 'neither an exact number nor a time'),
    ($$'crm', watermark => 'at'$$, 'needs an overlap'),
    ($$'crm', watermark => 'at', overlap => '10'$$, 'not an interval'),
    ($$'crm', watermark => 'seq', overlap => '-1'$$, 'not a number'),
    ($$'crm', overlap => '1'$$, 'no watermark')) AS v (options, pattern);

SELECT FROM winnow.add_source('party', 'crm', 'crm', key => '{No}', latest_by => 'seq', delete_when => $$op = 'D'$$, watermark => 'at', overlap => '1 hour');
SELECT refuses($$alter_target('party', mode => 'sync')$$, 'has a watermark, but the mode sync');
SELECT refuses($$alter_target('party', mode => 'insert', reset => '{on_remove}')$$, 'delete_when, which the mode insert');
SELECT FROM winnow.add_target('log', 'log');
SELECT refuses($$add_source('log', 'crm', 'crm', watermark => 'at', overlap => '1 hour')$$, 'matched by a key');
SELECT FROM winnow.add_source('log', 'crm', 'crm');
SELECT FROM winnow.add_source('log', 'files');
SELECT refuses($$alter_target('log', mode => 'sync')$$, 'one source, or several origins');

SELECT FROM winnow.map_fields('party.crm', '{"email": "Mail", "id": "length(\"No\")", "fax": null}');
SELECT is(t.rows($$SELECT field, action, expression FROM winnow.mappings WHERE scope = 'party.crm' AND field IN ('email', 'id', 'fax') ORDER BY 1$$),
          t.rows($$SELECT * FROM (VALUES ('email', 'copy', '"Mail"'), ('fax', 'not_used', NULL), ('id', 'expression', 'length("No")')) AS v$$),
          'map_fields takes columns by their exact names, expressions and nulls');
SELECT refuses($$map_fields('party.crm', '["id"]')$$, 'must be a JSON object');
SELECT refuses($$map_fields('party.crm', '{"id": {"key_of": "x"}}')$$, 'needs a column, an expression or null');

SELECT FROM winnow.add_target('buy', 'buy', area => 'move');
SELECT FROM winnow.add_source('buy', 'crm', from_source => 'party.crm', columns => '{No,seq}');
SELECT refuses($$map('buy.crm', 'party_id', '"No"', key_of => 'log.crm')$$, 'has no key');
SELECT FROM winnow.map('buy.crm', 'party_id', '"No"', key_of => 'party.crm', on_error => 'reject');
SELECT is(t.rows($$SELECT action, key_of, on_error FROM winnow.mappings WHERE field = 'party_id'$$), '(key_of,party.crm,reject)', 'a mapping shows its key_of');
SELECT refuses($$alter_source('party', 'crm', reset => '{origin}', from_source => 'party.crm')$$, 'another of the same target');
SELECT refuses($$alter_source('party', 'crm', reset => '{key}')$$, 'needs a key, for a key_of of source "buy.crm"');
SELECT refuses($$drop_source('party', 'crm')$$, 'is read by source "buy.crm"');
SELECT refuses($$drop_target('party')$$, 'is read by source "buy.crm"');

SELECT FROM winnow.add_rule('party.crm', 10, 'trim', assign => 'op = btrim(op)', on_error => 'reject');
SELECT FROM winnow.alter_rule('party.crm', 'trim', priority => 20);
SELECT is((SELECT on_error FROM winnow.rules), 'reject', 'alter_rule keeps on_error');
SELECT refuses($$add_rule('party', 10, 'low', assign => 'email = lower(email)', on_error => 'reject')$$, 'cannot reject a row');

SELECT refuses($$add_match('party', 'mail', '{}')$$, 'at least one expression');
SELECT refuses($$add_match('party', 'mail', '{colour}')$$, '"colour" does not exist');
SELECT refuses($$add_match('party', 'mail', '{email}', 'a.email')$$, 'must be type boolean');
SELECT FROM winnow.add_match('party', 'mail', '{lower(email)}');
SELECT FROM winnow.alter_match('party', 'mail', condition => 'a.since = b.since');
SELECT is((SELECT same[1] || ' ' || condition FROM winnow.match_definitions), 'lower(email) a.since = b.since', 'a match is stored and altered');

SELECT winnow.export('move') AS script \gset
SELECT FROM winnow.drop_target('buy');
SELECT FROM winnow.drop_target('party');
SELECT regexp_replace(:'script', '^.set .*$', '', 'n') \gexec
SELECT is(winnow.export('move'), :'script', 'an export makes them all again, each source after the one that it reads');
SELECT FROM winnow.drop_match('party', 'mail');
SELECT refuses($$drop_match('party', 'mail')$$, 'does not exist');

SELECT * FROM finish();
