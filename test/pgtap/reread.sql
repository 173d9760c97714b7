-- Reprocessing reads malformed records again, under the source's present options.
SELECT no_plan();

-- Loads a file, changes the options and reprocesses. Gives the outcome, the rows and the open rejects' lines.
CREATE FUNCTION mended(name text, content text, options jsonb, first_options jsonb = NULL) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    CALL t.inbox(name, 'id integer, name text', '{id,name}', first_options);
    PERFORM t.load(name, content);
    PERFORM winnow.reprocess(name);
    PERFORM winnow.alter_source(name, 'file', options => options);
    outcome := t.outcome(winnow.reprocess(name));
    RETURN concat_ws(' | ', outcome, t.rows(name),
                     (SELECT string_agg(coalesce(line::text, reasons), ' ') FROM winnow.rejects WHERE target = name AND state = 'open'));
END $$;

SELECT is(mended('encoded', E'name,id\nAnn,1\nJ<f6>rg,2\n', '{"encoding": "WIN1252"}'), 'succeeded: read 1, loaded 1 | (1,Ann) (2,Jörg)',
          'a record loads under its encoding, in the file''s order of columns, and only it');
SELECT is(mended('lines', '[{"id": 1}, {"id": 2, "name": "<f6>"}, {"id": 3}]', '{"encoding": "LATIN1"}'), 'succeeded: read 1, loaded 1 | (1,) (2,ö) (3,)',
          'so does one of several on a line');
SELECT is(mended('padded', E'id,name\n1\n2,b,c\nx\n4,d\n', '{"short_rows": "pad"}'), 'partial: read 2, rejected 1, loaded 1 | (1,) (4,d) | 3 id: "x" is not a number',
          'one that is still malformed stays, and one that fails a check has that reason');
SELECT is(mended('split', E'id\tname\n1\t"a\n2\tb\n3\n4\td"\n5\te\n', '{"quote": ""}'),
          'partial: read 4, rejected 1, loaded 3 | (1,"""a") (2,b) (4,"d""") (5,e) | 4', 'one that turns out to be several gives them all');
SELECT is(mended('joined', E'id,name\n1,"a\\" b\nc"\n2,d\n', '{"escape": "\\"}'), E'succeeded: read 1, loaded 1 | (1,"a"" b\nc") (2,d)',
          'and several that are one give it once');
SELECT matches(mended('footed', E'id,name\n1,a\n\nSource: HR\n', '{"skip_footer": 1}'), '^succeeded \| \(1,a\)$', 'a footer that is now skipped is closed');
SELECT is(mended('misread', E'id,name\n1\n2,b\n', '{"delimiter": ";"}'), 'skipped | (2,b) | 2', 'options that do not read the file change nothing');
SELECT is(mended('worded', E'id,name\nn/a,"n/a "\nNULL,"-"\n', '{"nulls": ["n/a", "NULL", "-"]}'), 'succeeded: read 2, loaded 2 | (,-) (,"n/a ")',
          'a value that failed may have become a word for NULL');

CALL t.inbox('months', 'id integer, name text', '{id,name}', '{"sheet": "May"}');
SELECT t.load_bytes('months', t.workbook(ARRAY['May', t.sheet_row('id', 'name') || t.sheet_row('1', '<c t="e"><v>#N/A</v></c>'),
                                               'June', t.sheet_row('id', 'name') || t.sheet_row('2', 'b')])) \g /dev/null
SELECT winnow.alter_source('months', 'file', options => '{"sheet": "June"}') \g /dev/null
SELECT is(t.outcome(winnow.reprocess('months')), 'skipped', 'another sheet''s row does not stand in for a record');
SELECT winnow.alter_source('months', 'file', options => '{"sheet": "May", "nulls": ["#N/A"]}') \g /dev/null
SELECT is(t.outcome(winnow.reprocess('months')), 'succeeded: read 1, loaded 1', 'its own does');
SELECT * FROM finish();
