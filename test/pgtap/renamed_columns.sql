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
SELECT matches(t.failure('firm'), 'field "vat_no"', 'so does a new column of the origin that makes a name ambiguous');
SELECT winnow.map('firm.src', 'VatNo', $$'other'$$) \gset
SELECT is(t.run('firm'), 'partial: read 1, rejected 1', 'a column may be mapped to another field');

CALL t.feed('stock', 'id integer PRIMARY KEY, note text', $$(1, 'old')$$);
CREATE TABLE attic (id text, note text);
SELECT winnow.add_rule('stock.src', 10, 'old', type => 'move', move_to => 'attic', filter => $$note = 'old'$$) \gset
ALTER TABLE attic RENAME note TO remark;
SELECT matches(t.error($$CALL winnow.run('stock')$$), 'attic no longer takes the column "note"', 'a renamed column of move_to fails the run');
SELECT winnow.alter_rule('stock.src', 'old') \gset
SELECT is(t.run('stock') || t.rows('attic'), 'succeeded: read 1, moved 1(1,)', 'until the rule is registered again');

SELECT * FROM finish();
