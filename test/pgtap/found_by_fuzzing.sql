-- Small inputs on which a parser once went wrong.
SELECT no_plan();

SELECT is(t.rows($$SELECT line, record ->> 'name', raw
                   FROM winnow.read_file(convert_to(E'id,name\n1,"café" noir\n2,thé', 'LATIN1'), '{"encoding": "latin1"}', '{id,name,size}')$$),
          '(2,,"1,""café"" noir") (3,thé,)', 'in another encoding too, a stray quote near the header spoils only its record');

SELECT * FROM finish();
