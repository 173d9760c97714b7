-- The four target modes, and running again.
SELECT no_plan();

-- insert
CALL t.feed('part', 'id integer PRIMARY KEY, name text, weight numeric(5, 2)', $$(1, 'nut', 1.5), (2, NULL, NULL)$$);
SELECT is(t.run('part'), 'succeeded: read 2, loaded 2', 'insert adds rows');
CALL t.refill('part', $$('01', 'nut', '1.500'), (2, NULL, NULL), (3, 'bolt', 2)$$);
SELECT is(t.run('part'), 'succeeded: read 3, unchanged 2, loaded 1', 'a row with the same key and values is unchanged');
CALL t.refill('part', $$(1, 'NUT', 1.5), (2, 'named', NULL), (3, 'bolt', NULL)$$);
SELECT is(t.run('part'), 'partial: read 3, rejected 3', 'the same key with other values is rejected');
SELECT is(t.findings('part'), '1 unique, 2 unique, 3 unique', 'as not unique');
CALL t.refill('part', $$(7, 'bad', 'heavy'), (7, 'first', 1), (7, 'second', 1)$$);
SELECT is(t.run('part'), 'partial: read 3, rejected 2, loaded 1', 'of equal keys in one input, one loads');
SELECT is(t.rows('part'), '(1,nut,1.50) (2,,) (3,bolt,2.00) (7,first,1.00)', 'the first valid one');
SELECT is(t.run('part'), 'partial: read 3, rejected 2, unchanged 1', 'and a second run gives each the same verdict');

CALL t.feed('twin', 'id integer PRIMARY KEY, v text', $$(1, 'a'), (1, 'a')$$);
SELECT is(t.run('twin'), 'partial: read 2, rejected 1, loaded 1', 'two rows equal in every column are counted apart');
SELECT is(t.run('twin'), 'partial: read 2, rejected 1, unchanged 1', 'on a second run too');

CALL t.feed('reading', 'v integer', '(1), (1)');
SELECT is(t.run('reading'), 'succeeded: read 2, loaded 2', 'without a key, equal rows all load');
SELECT matches(t.error($$CALL winnow.run('reading')$$), 'mode', 'a second run is refused, with a hint to choose a mode');
SELECT is(t.rows('reading'), '(1) (1)', 'and adds nothing');

CREATE TABLE visit (id serial PRIMARY KEY, page text);
CREATE TABLE visit_in AS SELECT 'home' AS page;
CALL t.register('visit');
SELECT is(t.outcome(winnow.try_run('visit', dry_run => true)), 'succeeded: read 1, loaded 1', 'a dry run');
SELECT is(t.run('visit'), 'succeeded: read 1, loaded 1', 'does not count as a first run');
SELECT matches(t.error($$CALL winnow.run('visit')$$), 'mode', 'a key that the source does not supply is no key to match on');

CALL t.feed('badge', 'code text UNIQUE, holder text', $$('a', 'Ann'), (NULL, 'Bo')$$);
SELECT winnow.try_run('badge') \gset
SELECT winnow.try_run('badge') \gset
SELECT is(t.rows('badge'), '(a,Ann) (,Bo)', 'a NULL in a unique key makes no second copy');
CALL t.feed('slot', 'a integer, b integer, v text, UNIQUE (a, b)', $$(1, NULL, 'x'), (1, 2, 'y')$$, 'merge');
SELECT winnow.try_run('slot') \gset
SELECT winnow.try_run('slot') \gset
SELECT is(t.rows('slot'), '(1,2,y) (1,,x)', 'nor in one column of a merge key');

CALL t.feed('numbered', 'id integer PRIMARY KEY, v text', $$(NULL, 'a')$$);
CREATE SEQUENCE numbers;
CALL t.trigger('BEFORE INSERT', 'numbered', $$NEW.id := coalesce(NEW.id, nextval('numbers')); RETURN NEW;$$);
SELECT is(t.run('numbered'), 'succeeded: read 1, loaded 1', 'a trigger may fill a missing key');
INSERT INTO numbered_in VALUES (7, 'b');
SELECT is(t.run('numbered'), 'succeeded: read 2, unchanged 1, loaded 1', 'such a row is known when read again');
CALL t.feed('handed', 'id integer PRIMARY KEY, v text', $$(NULL, 'a')$$);
CREATE TABLE handed_on () INHERITS (handed);
CALL t.trigger('BEFORE INSERT', 'handed', $$INSERT INTO handed_on VALUES (nextval('numbers'), NEW.v); RETURN NULL;$$);
CALL winnow.run('handed');
SELECT is(t.run('handed'), 'partial: read 1, rejected 1', 'one that went to a child is rejected, not loaded twice');

CALL t.feed('login', 'email text, name text', $$('a@x', 'Ann'), ('a@x', 'Al'), ('b@x', 'Bo')$$);
SELECT winnow.add_target('login', 'login', key => '{email}') \gset
SELECT is(t.run('login'), 'partial: read 3, rejected 1, loaded 2', 'a registered key needs no constraint');
SELECT is(t.run('login'), 'partial: read 3, rejected 1, unchanged 2', 'and matches rows on the next run');

CALL t.feed('shape', 'id integer PRIMARY KEY, doc json, at point', $$(1, '{"a": 1}', '(1,2)')$$);
CALL winnow.run('shape');
SELECT is(t.run('shape'), 'succeeded: read 1, unchanged 1', 'types without an equality operator are compared too');

CREATE TABLE stamped (id integer PRIMARY KEY, token uuid DEFAULT gen_random_uuid());
CREATE TABLE stamped_in AS SELECT 1 AS id;
CALL t.register('stamped');
CALL winnow.run('stamped');
SELECT is(t.run('stamped'), 'succeeded: read 1, unchanged 1', 'columns that the source does not supply are not compared');

-- append
CALL t.feed('event', 'v text', $$('a'), ('a')$$, 'append');
CALL winnow.run('event');
SELECT is(t.run('event'), 'succeeded: read 2, loaded 2', 'append always adds');
SELECT is(t.rows('SELECT count(*) FROM event'), '(4)', 'so each row is there twice');
CALL t.feed('serial', 'id integer PRIMARY KEY', '(1)', 'append');
CALL winnow.run('serial');
SELECT is(t.run('serial'), 'partial: read 1, rejected 1', 'but the target''s own key still rejects');

-- merge
CALL t.feed('tariff', 'id integer PRIMARY KEY, code text UNIQUE, price integer CHECK (price > 0)',
            $$(1, 'a', 10), (2, 'b', 25), (3, 'c', NULL), (4, 'd', -1), (6, 'f', 60)$$, 'merge');
INSERT INTO tariff VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30), (4, 'd', 40), (5, 'e', 50);
SELECT ctid AS untouched FROM tariff WHERE id = 1 \gset
SELECT is(t.run('tariff'), 'partial: read 5, rejected 1, unchanged 1, loaded 3', 'merge counts new and changed rows as loaded');
SELECT is(t.rows('tariff'), '(1,a,10) (2,b,25) (3,c,) (4,d,40) (5,e,50) (6,f,60)', 'and leaves rejected and absent keys alone');
SELECT is(ctid, :'untouched', 'an unchanged row is not rewritten') FROM tariff WHERE id = 1;
CALL t.refill('tariff', $$(1, 'e', 10), (2, 'b', 26), (2, 'b', 27)$$);
SELECT is(t.run('tariff'), 'partial: read 3, rejected 2, loaded 1', 'a change that takes another row''s unique value is rejected');
SELECT is(t.rows('SELECT * FROM tariff WHERE id < 3'), '(1,a,10) (2,b,26)', 'and of equal keys the first wins');

CREATE TABLE profile (id integer PRIMARY KEY, name text, remark text NOT NULL DEFAULT 'none');
CREATE TABLE profile_in AS SELECT 1 AS id, 'new' AS name;
INSERT INTO profile VALUES (1, 'old', 'keep me');
CALL t.register('profile', 'merge');
CALL winnow.run('profile');
SELECT is(t.rows('profile'), '(1,new,"keep me")', 'merge keeps the columns that the source does not supply');
SELECT matches(t.error($$CALL t.feed('loose', 'v text', '(1)', 'merge'); CALL winnow.run('loose')$$), 'key', 'merge needs a key');

-- replace
CALL t.feed('rate', 'id integer PRIMARY KEY, v integer', '(1, 11), (2, 22)', 'replace');
INSERT INTO rate VALUES (1, 1), (9, 9);
CREATE TABLE rate_more AS SELECT 3 AS id, 33 AS v;
SELECT winnow.add_source('rate', 'more', origin => 'rate_more') \gset
SELECT is(t.run('rate'), 'succeeded: read 3, loaded 3', 'replace judges keys against the emptied target');
SELECT is(t.rows('rate'), '(1,11) (2,22) (3,33)', 'which it empties once, for all sources');
SELECT matches(t.error($$CALL winnow.run('rate.more')$$), 'replace', 'a run of one source among several is refused');
SELECT winnow.add_rule('rate.src', 10, 'broken', assign => 'v = 1 / (v::integer - 22)') \gset
SELECT matches(t.failure('rate'), '^failed', 'when one source fails');
SELECT is(t.rows('rate'), '(1,11) (2,22) (3,33)', 'the old rows stay');

CALL t.feed('snapshot', 'id integer PRIMARY KEY', NULL, 'replace');
INSERT INTO snapshot VALUES (1);
SELECT matches(t.failure('snapshot'), '^stopped: ', 'replace with no rows is refused');
CALL t.refill('snapshot', $$('junk')$$);
SELECT winnow.alter_target('snapshot', max_rejects => '1') \gset
SELECT matches(t.error($$CALL winnow.run('snapshot')$$), 'allow_empty', 'so is replace with only rejects, naming allow_empty');
SELECT is(t.rows('snapshot'), '(1)', 'the target is not emptied');
CALL t.refill('snapshot', NULL);
SELECT winnow.add_target('snapshot', 'snapshot', mode => 'replace', allow_empty => true) \gset
CALL winnow.run('snapshot');
SELECT is(t.rows('snapshot'), '', 'unless allow_empty says so');

CALL t.feed('team', 'id integer PRIMARY KEY', '(2)', 'replace');
CREATE TABLE player (team integer REFERENCES team ON DELETE CASCADE);
INSERT INTO team VALUES (1);
INSERT INTO player VALUES (1);
SELECT matches(t.failure('team'), '^(failed|stopped): .*player', 'replace never cascades, and names the table in the way');
SELECT is(t.rows('team') || t.rows('player'), '(1)(1)', 'both tables keep their rows');

CREATE TABLE mirror (id integer PRIMARY KEY);
INSERT INTO mirror VALUES (1), (2);
CREATE VIEW mirror_in AS SELECT id + 1 AS id FROM mirror UNION ALL SELECT 50;
CALL t.register('mirror', 'replace');
SELECT matches(t.failure('mirror'), '^failed: .*origin reads it', 'replace from an origin that reads the target is refused');
SELECT is(t.rows('mirror'), '(1) (2)', 'and loses no row');

SELECT matches(t.error($$SELECT winnow.add_target('part', 'part', mode => 'upsert')$$), 'upsert.*merge',
               'an unknown mode is refused, with the choices');

SELECT * FROM finish();
