-- Reading .xlsx workbooks.
SELECT no_plan();
CALL t.inbox('part', 'id integer, name text', '{id,name}');
SELECT t.sheet_row('id', 'name') AS header, t.sheet_row('1', 'a') || t.sheet_row('2', 'b') AS two \gset

SELECT is(t.load_bytes('part', t.workbook(ARRAY['Parts', data])), '(1,a) (2,b)', claim) FROM (VALUES
    (:'header' || :'two', 'a sheet loads'),
    (t.sheet_row('Stock list') || '<row/>' || :'header' || :'two', 'below its title'),
    (t.sheet_row(NULL, 'Name', 'ID') || t.sheet_row(NULL, 'a', '1') || '<row r="9"><c r="B9" t="str"><v>b</v></c><c r="C9"><v>2</v></c></row>',
     'wherever its cells stand')) AS sheets (data, claim);
SELECT is(t.load_bytes('part', t.workbook(ARRAY['Parts', '<?xml version="1.0"?><x:worksheet xmlns:x="x"><x:sheetData>'
          || replace(regexp_replace(:'header' || :'two', '<(/?)', '<\1x:', 'g'), '><', E'>\n <') || '</x:sheetData></x:worksheet>'])),
          '(1,a) (2,b)', 'its XML may have prefixes and indents');
SELECT is(t.load_bytes('part', t.workbook(ARRAY['Parts', :'header' || :'two']), '{"delimiter": ";", "encoding": "WIN1252", "format": "csv"}'),
          '(1,a) (2,b)', 'the options for text do not disturb it');

-- Plain rows are read without Expat. A comment in each row and string keeps them from that.
SELECT setseed(0.7) \g /dev/null
CREATE FUNCTION pick(VARIADIC choices text[]) RETURNS text RETURN choices[1 + floor(random() * cardinality(choices))];
CREATE TABLE mixed AS
SELECT string_agg(format(pick('<row>%s%s</row>', '<row spans="1:2" x:ht="3" >%s %s</row>', E'\n<row>\n%s%s\n</row>', '<row/>'),
                         pick(VARIADIC cells), pick(VARIADIC cells)), '') AS data,
       string_agg('<si>' || pick('<t>a</t>', '<t xml:space="preserve"> b </t>', '<t/>', '<t>&lt;</t>', '<t>_x0041_</t>', E'<t>c\r\nd</t>') || '</si>', '') AS strings
FROM generate_series(0, 299) AS n, LATERAL (SELECT ARRAY[
    '<c/>', '<c></c>', '<c s="1"><v>47911</v></c>', '<c t="n"><v>1.5</v></c>', '<c t="s"><v>' || n || '</v></c>', '<c t=''s''><v>' || n || '</v></c>',
    '<c><f t="shared" si="0"/><v>2</v></c>', '<c t="str"><f>1&gt;2</f><v>x&amp;y</v></c>', '<c><f>1</f></c>', '<c t="e"><v>#REF!</v></c>',
    '<c t="inlineStr"><is><t>é_x</t></is></c>', '<c t="inlineStr"><is><r><t>r</t></r></is></c>', '<c t="str"><v><![CDATA[</row>]]></v></c>']) AS c (cells);
CREATE FUNCTION records(data text, strings text) RETURNS SETOF text LANGUAGE sql AS $$
SELECT r::text FROM winnow.read_file(t.workbook(ARRAY['S', t.sheet_row('a', 'b') || data], strings, '{14}'), '{"header": 1, "skip_footer": 0}') AS r
$$;
SELECT results_eq($$SELECT records(data, strings) FROM mixed$$,
                  $$SELECT records(regexp_replace(data, '(<row[^/>]*>)', '\1<!---->', 'g'), replace(strings, '<si>', '<si><!---->')) FROM mixed$$,
                  'both ways give the same records');

-- The text that one cell gives, in a format.
CREATE FUNCTION cell(xml text, format text = 'General', from_1904 boolean = false) RETURNS text LANGUAGE sql AS $$
SELECT coalesce(problem, record ->> 'v')
FROM winnow.read_file(t.workbook(ARRAY['S', t.sheet_row('k', 'v') || t.sheet_row('1', CASE WHEN xml LIKE '<c%' THEN xml ELSE '<c s="1"><v>' || xml || '</v></c>' END)],
                                 '<si><t>plain</t></si><si><r><t>ri</t></r><r><rPr/><t>ch</t></r><rPh><t>sound</t></rPh></si><si><t/></si>',
                                 ARRAY[format], from_1904))
$$;
SELECT is(cell(xml), result, claim) FROM (VALUES
    ('<c t="s"><v>0</v></c>', 'plain', 'a shared string'), ('<c t="s"><v>1</v></c>', 'rich', 'one in runs, without its phonetic guide'),
    ('<c t="s"><v>2</v></c>', NULL, 'an empty one is NULL'),
    ('<c t="inlineStr"><is><t> a&amp;&lt;_x000D_&#10;&#9;\n"_x005F_x0041_é </t></is></c>', E' a&<\r\n\t\\n"_x0041_é ', 'text is kept exactly'),
    ('<c t="str"><v>_x0001_="007"</v></c>', E'\x01="007"', 'whatever it starts with'), ('<c t="str"><v>\N</v></c>', '\N', 'and \N is text'),
    ('<c t="str"><f>A1&amp;"x"</f><v>kx</v></c>', 'kx', 'a formula gives its stored text'), ('<c><f>1+1</f><v>2</v></c>', '2', 'or number'),
    ('<c t="str"><f>""</f><v></v></c>', NULL, 'or nothing'), ('<c t="b"><v>1</v></c>', 'true', 'a truth value'),
    ('<c t="d"><v>2031-03-04T10:00:00</v></c>', '2031-03-04T10:00:00', 'an ISO date')) AS cells (xml, result, claim);
SELECT is(cell(value, format), result, format('%s in the format %s', value, format)) FROM (VALUES
    ('0.30000000000000004', 'General', '0.3'), ('1.1000000000000001', '0.00', '1.1'), ('9.9999999999999995E-7', 'General', '0.000001'),
    ('-1234.5678', '#,##0.0', '-1234.5678'), ('4.0063813339310E+12', '11', '4006381333931'), ('1.2345678901234568E+17', 'General', '123456789012346000'),
    ('9007199254740991', 'General', '9007199254740991'), ('1.5E+300', 'General', '1.5e300'), ('25.0', 'General', '25'), ('0.19', '0%', '0.19'),
    ('420', '00000', '00420'), ('0', '000', '000'), ('1234567', '00000', '1234567'), ('12345678', '000\-00\-0000', '012-34-5678'), ('4.5', '000', '4.5'),
    ('5', '0.0 "days"', '5'), ('5', '[Red]#,##0\ [$USD]', '5'), ('5', '0.00E+00', '5'),
    ('47911', '14', '2031-03-04'), ('47911', 'mm/dd/yy', '2031-03-04'), ('47911', '[$-F800]dddd\,\ mmmm', '2031-03-04'),
    ('47911.5', 'd-mmm', '2031-03-04 12:00:00'), ('47911', '22', '2031-03-04 00:00:00'),
    ('47911.604166666664', 'yyyy-mm-dd hh:mm', '2031-03-04 14:30:00'), ('47911.000001423614', 'd/m/y h:mm:ss.000', '2031-03-04 00:00:00.123'),
    ('0.75', 'h:mm AM/PM', '18:00:00'), ('1.5', '[h]:mm', '36:00:00'), ('1', '14', '1900-01-01'), ('59', '14', '1900-02-28'),
    ('60', '14', '1900-02-29'), ('61', '14', '1900-03-01'), ('-1', '14', '1899-12-29'), ('20310304', '14', '20310304')) AS cells (value, format, result);
SELECT is(cell('46449', '14', from_1904 => true), '2031-03-04', 'days may be counted from 1904');
SELECT alike(cell('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>'), 'line 2: the cell for "v" has the error "#DIV/0!"%', 'an error rejects its row');
SELECT alike(cell('<c><f>1+1</f><v/></c>'), 'line 2: %formula with no stored value%', 'and so does a formula that was never worked out');
SELECT is(raw, '{"id":"1.5","name":"#N/A"}', 'the row''s other values are kept')
FROM winnow.read_file(t.workbook(ARRAY['S', :'header' || t.sheet_row('1.5', '<c t="e"><v>#N/A</v></c>')]));
SELECT is(t.load_bytes('part', t.workbook(ARRAY['S', :'header' || t.sheet_row('1', '<c t="e"><v>#N/A</v></c>')]), '{"nulls": ["#N/A"]}'),
          '(1,)', 'an error may be a word for NULL');

CALL t.inbox('typed', 'amount numeric, day date, code text, number integer, note text', options => '{"group_mark": ".", "date_order": "mdy"}');
SELECT is(t.load_bytes('typed', t.workbook(ARRAY['S', t.sheet_row('amount', 'day', 'code', 'number', 'note')
              || t.sheet_row('1.125', '<c s="1"><v>47911</v></c>', '<c s="2"><v>420</v></c>', '<c s="2"><v>420</v></c>', '2.5')
              || t.sheet_row('<c t="str"><v>1.125</v></c>', '04/03/2031')], formats => '{dd/mm/yyyy,00-000}')),
          '(1.125,2031-03-04,00-420,420,2.5) (1125,2031-04-03,,,)', 'the source''s marks and date order are for text cells only');

SELECT is(t.load_bytes('part', t.workbook(ARRAY['S', t.sheet_row('name', 'id') || t.sheet_row('a', '1') || t.sheet_row('b', '2')
                                                || t.sheet_row('Total', '<c><f>SUM(B2:B3)</f><v>3</v></c>')])),
          '(1,a) (2,b)', 'a line of totals is skipped');
SELECT alike(t.load_bytes('part', t.workbook(ARRAY['S', t.sheet_row('name', 'id') || t.sheet_row('a', '1') || '<row/>' || t.sheet_row('Source: HR')])),
             '(1,a) | line 4: %skip_footer to 1%', 'a note below the rows is no row');

-- Several sheets.
SELECT t.sheet_row('Read me') AS notes, t.sheet_row('id', 'price') || t.sheet_row('9', '9') AS prices, :'header' || t.sheet_row('3', 'c') AS more \gset
SELECT is(t.load_bytes('part', t.workbook(ARRAY['Notes', :'notes', 'Prices', :'prices', 'Parts', :'header' || :'two', '(Old)', :'more', 'Empty', ''])),
          '(1,a) (2,b)', 'the sheet that fits is taken');
SELECT is(count(*), 1::bigint, 'with a notice') FROM winnow.log WHERE message LIKE '%read the sheet "Parts", and not "Notes", "Prices"';
SELECT t.workbook(ARRAY['May', :'header' || :'two', '1', :'more', '(Old)', :'header' || t.sheet_row('4', 'd')]) AS months \gset
SELECT alike(t.load_bytes('part', :'months'), 'bad_header: %set the option sheet to one of "May", "1"', 'if several fit, they are listed');
SELECT is(t.load_bytes('part', :'months', options::jsonb), result, 'the option ' || options) FROM (VALUES
    ('{"sheet": "may"}', '(1,a) (2,b)'), ('{"sheet": 1}', '(1,a) (2,b)'), ('{"sheet": "1"}', '(3,c)'), ('{"sheet": "3"}', '(4,d)'),
    ('{"sheet": "June"}', 'unreadable: the workbook has no sheet "June"; set the option sheet to one of "May", "1", "Old"')) AS choices (options, result);
SELECT is(t.rows(format('SELECT * FROM winnow.sheets(%L)', :'months')), '(1,May,f) (2,1,f) (3,Old,t)', 'winnow.sheets lists them');
SELECT is_empty($$SELECT * FROM winnow.sheets('id,name')$$, 'and none for another file');

-- What cannot be read.
SELECT alike(t.load_bytes('part', content), fault, claim) FROM (VALUES
    (t.zip('mimetype', 'application/vnd.oasis.opendocument.spreadsheet'), 'unreadable: %.ods; save it as .xlsx%', 'an .ods file is told how to be saved'),
    (t.workbook(ARRAY['S', '<!DOCTYPE w [<!ENTITY e "text">]><worksheet>&e;</worksheet>']), 'unreadable: %document type', 'no entity is read'),
    (t.workbook(ARRAY['S', :'header' || '<row><c>']), 'unreadable: %XML is damaged%', 'damaged XML cancels the batch'),
    (t.workbook(ARRAY['S', :'header' || '<row><c t="s"><v>7</v></c></row>']), 'unreadable: %string that is not there', 'so does a missing string'),
    (t.workbook(ARRAY['S', :'header' || '<row r="1"/>']), 'unreadable: %out of order%', 'and a row that comes twice'),
    (t.workbook(ARRAY['S', '']), 'unreadable: the file is empty%', 'an empty sheet is not an empty delivery')) AS files (content, fault, claim);
SELECT * FROM finish();
