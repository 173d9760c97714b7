-- A field that has been loaded is never left behind without a word.
SELECT no_plan();

CALL t.feed('person', 'id integer PRIMARY KEY, email text', $$(1, 'a@x')$$, 'merge');
ALTER TABLE person ADD host text;
SELECT winnow.map('person.src', 'host', $$split_part(email, '@', 2)$$) \gset
CALL winnow.run('person');
ALTER TABLE person RENAME email TO mail;
CALL t.refill('person', $$(2, 'b@y')$$);
SELECT matches(t.error($$CALL winnow.run('person')$$), 'field "email" .* no longer .* winnow.map',
               'a renamed column fails the run, though another field reads the same stage column');
SELECT matches((winnow.try_run('person', dry_run => true)).error, 'no longer', 'and a dry run');
CALL t.register('person', 'merge');
SELECT matches(t.failure('person'), '^failed', 'running the set-up script again does not silence that');
SELECT winnow.map('person.src', 'mail', 'lower(email)') \gset
SELECT is(t.run('person') || t.rows('person'), 'succeeded: read 1, loaded 1(1,a@x,x) (2,b@y,y)', 'mapping the new name does');

ALTER TABLE person RENAME host TO server;
SELECT matches(t.error($$CALL winnow.run('person')$$), 'field "host" .* winnow.drop_map', 'a mapped field is watched too');
SELECT winnow.map('person.src', 'server', $$split_part(email, '@', 2)$$) \gset
SELECT matches(t.failure('person'), 'field "host"', 'until it is dropped');
SELECT winnow.drop_map('person.src', 'host') \gset
SELECT is(t.run('person'), 'succeeded: read 1, unchanged 1', 'and then the run goes on');

CALL t.feed('firm', 'id integer PRIMARY KEY, fax text, vat_no text', $$(1, '555', 'v')$$);
CALL winnow.run('firm');
ALTER TABLE firm RENAME vat_no TO "VatNo";
SELECT is(t.run('firm'), 'succeeded: read 1, unchanged 1', 'a new name that still fits needs nothing');
ALTER TABLE firm DROP fax;
SELECT matches(t.failure('firm'), 'field "fax"', 'a dropped column fails the run');
SELECT winnow.map('firm.src', 'fax') \gset
SELECT is(t.run('firm'), 'succeeded: read 1, unchanged 1', 'until its field is declared not used');
ALTER TABLE firm_in ADD vatno text;
SELECT matches(t.failure('firm'), 'field "vat_no"', 'so does a new column of the origin that would take another''s place');
SELECT winnow.map('firm.src', 'VatNo', $$'other'$$) \gset
SELECT is(t.run('firm'), 'partial: read 1, rejected 1', 'a column may be mapped to another field');

CALL t.feed('stock', 'id integer PRIMARY KEY, note text', $$(1, 'old')$$);
CREATE TABLE attic (id text, note text);
SELECT winnow.add_rule('stock.src', 10, 'old', type => 'move', move_to => 'attic', filter => $$note = 'old'$$) \gset
ALTER TABLE attic RENAME note TO remark;
SELECT matches(t.error($$CALL winnow.run('stock')$$), 'attic no longer takes the column "note"', 'a renamed column of move_to fails the run');
SELECT winnow.alter_rule('stock.src', 'old') \gset
SELECT is(t.run('stock') || t.rows('attic'), 'succeeded: read 1, moved 1(1,)', 'until the rule is registered again');

-- Before the first run
CALL t.feed('early', 'id integer PRIMARY KEY, email text', $$(1, 'a@x')$$);
ALTER TABLE early_in RENAME email TO mail;
CALL t.register('early');
SELECT matches(t.error($$CALL winnow.run('early')$$), 'no longer fills the column "email".*nothing uses: mail.*winnow.map',
               'a renamed column of the origin fails the run, though the source has been registered again');
SELECT winnow.map('early.src', 'email', 'mail') \gset
SELECT is(t.run('early') || t.rows('early'), 'succeeded: read 1, loaded 1(1,a@x)', 'until it is mapped');
SELECT winnow.drop_map('early.src', 'email') \gset
SELECT is(t.run('early'), 'succeeded: read 1, unchanged 1', 'dropping a map is asking for that');

CALL t.feed('late', 'id integer PRIMARY KEY, email text, fax text', $$(1, 'a@x', '5')$$);
CALL winnow.run('late');
ALTER TABLE late_in DROP fax;
CALL t.register('late');
SELECT is(t.run('late'), 'succeeded: read 1, unchanged 1', 'a column that the origin has only lost needs no more than the registration');
ALTER TABLE late_in RENAME email TO mail;
CALL t.register('late');
SELECT matches(t.failure('late'), 'no longer fills', 'a renamed one fails later runs too');
SELECT winnow.map('late.src', 'email') \gset
SELECT is(t.run('late'), 'succeeded: read 1, unchanged 1', 'until the column is declared not used');

CALL t.feed('fresh', 'id integer PRIMARY KEY, email text, fax text', $$(1, 'a@x', '5')$$);
ALTER TABLE fresh DROP fax;
SELECT is((winnow.try_run('fresh', dry_run => true)).status, 'succeeded', 'a column may be dropped from the target before anything has loaded');
ALTER TABLE fresh RENAME email TO mail;
SELECT matches(t.failure('fresh'), 'field "email" .* no longer', 'but not renamed unnoticed');
SELECT winnow.map('fresh.src', 'mail', 'email') \gset
SELECT is(t.run('fresh') || t.rows('fresh'), 'succeeded: read 1, loaded 1(1,a@x)', 'the cure works');

SELECT * FROM finish();
