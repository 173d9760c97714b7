-- Small inputs on which a parser once went wrong.
SELECT no_plan();

SELECT is(t.rows($$SELECT line, record ->> 'name', raw
                   FROM winnow.read_file(convert_to(E'id,name\n1,"café" noir\n2,thé', 'LATIN1'), '{"encoding": "latin1"}', '{id,name,size}')$$),
          '(2,,"1,""café"" noir") (3,thé,)', 'in another encoding too, a stray quote near the header spoils only its record');

SELECT is(t.rows($$SELECT line, record ->> 'name', problem IS NULL
                   FROM winnow.read_file('id|name\012\203|"a|"\0122|b', '{"encoding": "sjis"}', '{id,name,size}')$$),
          '(2,,f) (3,b,t)', 'and so does one that shows only once a character that ends like the delimiter is converted');

SELECT * FROM finish();
