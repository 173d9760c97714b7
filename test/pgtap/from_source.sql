-- One source, several tables: a child reads its parent's rows, or the elements of their arrays.
SELECT no_plan();
SET client_min_messages = error;

CREATE FUNCTION counts(r winnow.runs) RETURNS text
RETURN concat_ws(' ', r.status, r.rows_read, r.rows_rejected, r.rows_unchanged, r.rows_loaded, r.error);

CREATE TABLE sale (no text PRIMARY KEY, day date NOT NULL);
CREATE TABLE line (no text REFERENCES sale, sku text, qty numeric NOT NULL, day date, PRIMARY KEY (no, sku));
CREATE TABLE payment (no text PRIMARY KEY, total numeric);
CREATE TABLE old_sale (no, day, total, lines) AS VALUES
    ('w1', '03/04/2031', 1.125, '[{"sku": "a", "qty": 1.125}, {"SKU": "b", "qty": "2.000", "no": "W1"}]'),
    ('test', '03/04/2031', 0, '[{"sku": "a", "qty": 1}]'),
    ('w2', 'soon', 2, '[{"sku": "a", "qty": 3}]'),
    ('w3', '05/04/2031', 3, NULL),
    ('w4', '06/04/2031', 4, '[{"sku": "a", "qty": 4}, {"sku": "b"}]'),
    ('w5', '07/04/2031', 5, '[{"sku": ');

SELECT winnow.add_target(name, name::regclass, area => 'shop') FROM unnest('{line,payment,sale}'::text[]) AS name \g /dev/null
SELECT winnow.add_source('sale', 'old', origin => 'old_sale', options => '{"date_order": "dmy", "decimal_mark": ",", "group_mark": "."}'),
       winnow.add_rule('sale.old', 10, 'tests', type => 'delete', filter => $$no = 'test'$$),
       winnow.add_rule('sale.old', 20, 'capitals', assign => 'no = upper(no)') \g /dev/null
SELECT winnow.add_source('line', 'old', from_source => 'sale.old', columns => '{no,day,sku,qty}', options => '{"records": "lines"}'),
       winnow.add_source('payment', 'old', from_source => 'sale.old') \g /dev/null

SELECT is(status, 'skipped', 'a child has nothing to read before its parent has run') FROM winnow.try_run('line');
SELECT is(counts(winnow.try_run('shop', dry_run => true)), 'partial 17 4 0 12', 'a dry run of the area');
SELECT is(status, 'skipped', 'leaves the child nothing either') FROM winnow.try_run('line');
SELECT is(counts(winnow.try_run('shop')), 'partial 17 4 0 12', 'the real run has the same counts');
SELECT is(t.rows('line'), '(W1,a,1.125,2031-04-03) (W1,b,2000,2031-04-03) (W4,a,4,2031-04-06)',
          'a row for each element, after the parent''s rules and by its options');
SELECT is_empty($$SELECT FROM winnow.log WHERE target = 'sale' AND message LIKE 'nothing uses%'$$, 'a column that a child reads is used');
SELECT is(t.rows('payment'), '(W1,1.125) (W2,2) (W3,3) (W4,4) (W5,5)', 'and without records, a row for each row');
SELECT is(t.rows($$SELECT j.original ->> 'sku', p.parent, p.row_number FROM winnow.rejects AS j JOIN winnow.reject_parents AS p USING (reject_id)
                   WHERE j.state = 'open'$$), '(a,sale.old,3) (b,sale.old,5) (,sale.old,6)', 'each reject has its parent''s row');
SELECT is(reasons, 'row 6 of source "sale.old": "lines" is not a JSON array', 'an array that cannot be read is a reject')
FROM winnow.rejects WHERE target = 'line' AND state = 'open' AND raw IS NOT NULL;
SELECT is((SELECT string_agg(step, ' ') FROM winnow.trace(t.last_run('shop'), 'line', 2)), 'read push fate', 'a child''s row can be traced');

SELECT winnow.fix('sale', '{"day": "04/04/2031"}', 'asked', $$original ->> 'no' = 'w2'$$),
       winnow.fix('line', '{"qty": "9"}', 'counted', $$original ->> 'sku' = 'b'$$) \g /dev/null
SELECT is(counts(winnow.reprocess('shop')), 'succeeded 3 0 0 3', 'one fix of the parent loads it and its child');
SELECT is(t.rows($$SELECT * FROM line WHERE no > 'W1'$$), '(W2,a,3,2031-04-04) (W4,a,4,2031-04-06) (W4,b,9,2031-04-06)', 'with the fixed value');
SELECT is(counts(winnow.try_run('shop')), 'partial 17 1 15 0', 'and both fixes stand for the next run');
SELECT is(counts(winnow.try_run('line')), 'partial 6 1 5 0', 'a child can run alone');
SELECT is(count(*), 1::bigint, 'its rejects are superseded') FROM winnow.rejects WHERE state = 'open';

UPDATE old_sale SET lines = '[{"sku": "a", "qty": 1, "no": "7"}]' WHERE no = 'w3';
SELECT matches(error, '"no" is a column of source "sale.old", and also a key', 'a key that could be the parent''s column fails the run')
FROM winnow.try_run('shop');
SELECT winnow.alter_source('line', 'old', columns => '{no,day,sku,qty,lines.no}') \g /dev/null
SELECT is(rows_loaded, 1::bigint, 'until it has a column of its own') FROM winnow.try_run('line');

SELECT matches(t.error($$SELECT winnow.add_batch('line.old', 'a.csv', 'no')$$), 'takes no files', 'a child takes no files');
SELECT matches(t.error($$SELECT winnow.add_source('sale', 'b', from_source => 'sale.old')$$), 'same target', 'nor has it its parent''s target');
SELECT matches(t.error($$SELECT winnow.add_source('line', 'b', from_source => 'sale.old', options => '{"records": "lines"}')$$),
               'needs columns', 'records need columns');

-- Files: each delivery is read once and in order, by a child with no key too.
CREATE TABLE post (id integer PRIMARY KEY, title text);
CREATE TABLE tag (id integer, tags text);
CREATE TABLE latest (id integer, title text);
SELECT winnow.add_target('post', 'post', area => 'blog'), winnow.add_source('post', 'f', columns => '{id,title,tags}'),
       winnow.add_rule('post.f', 10, 'stamp', assign => 'title = title::integer + floor(random() * 1e6)', on_error => 'reject'),
       winnow.add_target('tag', 'tag', area => 'blog'),
       winnow.add_source('tag', 'f', from_source => 'post.f', columns => '{id,tags}', options => '{"records": "tags"}'),
       winnow.add_target('latest', 'latest', mode => 'replace', area => 'blog'), winnow.add_source('latest', 'f', from_source => 'post.f') \g /dev/null
SELECT winnow.add_batch('post.f', 'a.jsonl', '{"id": 1, "title": "1", "tags": ["x", "y"]}'),
       winnow.add_batch('post.f', 'b.jsonl', convert_to(E'{"id": 2, "title": "2", "tags": ["z"]}\n{"id": 3, "title": "?", "tags": ["w"]}', 'UTF8')) \g /dev/null
SELECT is(counts(winnow.try_run('post')), 'partial 3 1 0 2', 'a parent loads two files');
SELECT is(counts(winnow.try_run('blog')), 'succeeded 5 0 0 5', 'which its children read later');
SELECT is(t.rows('tag'), '(1,x) (1,y) (2,z)', 'an array of strings gives its elements');
SELECT is(t.rows('latest'), t.rows('SELECT * FROM post WHERE id = 2'), 'a volatile rule ran once, and the last snapshot stands');
SELECT is(status, 'skipped', 'nothing is read twice') FROM winnow.try_run('blog');
SELECT winnow.fix('post', '{"title": "3"}', 'asked', 'true'), winnow.reprocess('blog'), winnow.try_run('blog') \g /dev/null
SELECT is(t.rows('tag') || ', ' || t.rows('SELECT id FROM latest'), '(1,x) (1,y) (2,z) (3,w), (2)',
          'a row that a rule had rejected follows late, but is no snapshot');

SELECT winnow.add_batch('post.f', 'c.jsonl', '{"id": 4, "title": "4", "tags": ["v"]}'), winnow.try_run('post'), winnow.purge('0') \g /dev/null
SELECT is(counts(winnow.try_run('tag')), 'succeeded 1 0 0 1', 'a purge leaves what a child is still to read');
SELECT winnow.try_run('blog'), winnow.purge('0') \g /dev/null
SELECT is_empty($$SELECT FROM winnow._handover WHERE target = 'post' UNION ALL SELECT FROM winnow._handover_part
                  WHERE input_id NOT IN (SELECT input_id FROM winnow._handover)$$, 'and frees the rest');

-- Undo
CREATE FUNCTION undo(scope text) RETURNS bigint RETURN (winnow.undo((SELECT max(run_id) FROM winnow.runs AS r
    WHERE r.scope = undo.scope AND kind <> 'undo' AND undone_by IS NULL AND rows_loaded > 0))).rows_removed;
CREATE TABLE box (id integer PRIMARY KEY);
CREATE TABLE item (id integer, items text);
SELECT winnow.add_target('box', 'box', area => 'post_room'), winnow.add_source('box', 'f', columns => '{id,items}'),
       winnow.add_target('item', 'item', area => 'post_room', mode => 'append'),
       winnow.add_source('item', 'f', from_source => 'box.f', columns => '{id,items}', options => '{"records": "items"}') \g /dev/null
SELECT winnow.add_batch('box.f', 'a.jsonl', '{"id": 1, "items": ["a", "b"]}'), winnow.try_run('box'), undo('box') \g /dev/null
SELECT is(status, 'skipped', 'a child does not read what an undone run handed over') FROM winnow.try_run('item');
SELECT winnow.add_batch('box.f', 'a.jsonl', '{"id": 1, "items": ["a", "b"]}'), winnow.try_run('post_room'),
       winnow.add_batch('box.f', 'b.jsonl', '{"id": 2, "items": ["c"]}'), winnow.try_run('post_room'),
       winnow.add_batch('box.f', 'c.jsonl', '{"id": 3, "items": ["d"]}'), winnow.try_run('post_room') \g /dev/null
SELECT matches(t.error($$SELECT winnow.undo(min(run_id)) FROM winnow.runs WHERE scope = 'item' AND rows_loaded > 0$$),
               'has loaded a later delivery', 'a child''s runs are undone in order');
SELECT is(undo('item') + undo('item') || t.rows('item'), '2(1,a) (1,b)', 'the last two go');
SELECT is(counts(winnow.try_run('item')) || t.rows('item'), 'succeeded 2 0 0 2(1,a) (1,b) (2,c) (3,d)', 'and their deliveries are read again');
SELECT is(rows_removed, 3::bigint, 'an area''s earlier run can be undone')
FROM winnow.undo((SELECT min(run_id) FROM winnow.runs WHERE scope = 'post_room'));
SELECT is(status, 'skipped', 'which leaves nothing to read') FROM winnow.try_run('post_room');

CREATE TABLE team (id integer PRIMARY KEY);
CREATE TABLE roster (id integer PRIMARY KEY);
CREATE TABLE old_team AS SELECT 1 AS id;
CREATE TABLE guest AS SELECT 9 AS id;
SELECT winnow.add_target('team', 'team'), winnow.add_source('team', 'old', origin => 'old_team'),
       winnow.add_target('roster', 'roster', mode => 'replace'), winnow.add_source('roster', 'old', from_source => 'team.old'),
       winnow.add_source('roster', 'guest', origin => 'guest'), winnow.try_run('team'), winnow.try_run('roster'), undo('team') \g /dev/null
SELECT matches(error, 'would lack the rows of source "roster.old"', 'a snapshot stops if a child''s rows were taken back') FROM winnow.try_run('roster');
SELECT winnow.try_run('team'), winnow.try_run('roster'), winnow.purge('0') \g /dev/null
SELECT is(status || t.rows('roster'), 'succeeded(1) (9)', 'and a purge leaves those that it needs') FROM winnow.try_run('roster');

-- The rows that insert rules add.
CREATE TABLE part (id integer, n integer NOT NULL);
CREATE TABLE kit (id, ns) AS VALUES ('1', '1,2'), ('2', '3,x'), ('3', 'y');
SELECT winnow.add_target('part', 'part', mode => 'replace', max_rejects => '100%'), winnow.add_source('part', 'kit', origin => 'kit'),
       winnow.map('part.kit', 'n', 'ns') \g /dev/null
CREATE VIEW sr_part_kit_010_split_ins_sel (id, ns) AS SELECT k.id, n FROM st_part_kit AS k, string_to_table(ns, ',') AS n WHERE ns ~ ',';
CREATE VIEW sr_part_kit_030_sum_ins_sel AS SELECT '0' AS id, max(ns) || '?' AS ns FROM st_part_kit;
SELECT winnow.add_rule('part.kit', 10, 'split', type => 'insert'), winnow.add_rule('part.kit', 15, 'lists', type => 'delete', filter => $$ns ~ ','$$),
       winnow.add_rule('part.kit', 20, 'copy', type => 'insert', filter => $$ns = 'x'$$, assign => $$ns = 'xx'$$),
       winnow.add_rule('part.kit', 30, 'sum', type => 'insert'), winnow.try_run('part') \g /dev/null
CREATE VIEW made_from AS SELECT j.transformed ->> 'n' AS n, p.parent, p.row_number
FROM winnow.rejects AS j LEFT JOIN winnow.reject_parents AS p USING (reject_id) WHERE target = 'part' AND state = 'open';
SELECT is(t.rows('made_from'), '(x,part.kit,2) (xx,part.kit,2) (y,,) (y?,,)', 'an added row names the row as read that it came from, if it is one');
SELECT winnow.reprocess('part') \g /dev/null
SELECT is(t.rows('made_from'), '(x,part.kit,2) (xx,part.kit,2) (y,,) (y?,,)', 'also after reprocessing');

SELECT * FROM finish();
