-- reject_together: the rows of a group stand or fall as one.
SELECT plan(9);

CALL t.feed('line', 'id integer PRIMARY KEY, invoice integer, qty integer, EXCLUDE (qty WITH =) WHERE (qty = 99)',
            $$('1', '7', '1'), ('2', '8', '1'), ('3', '07', 'x'), ('4', '8', '2'), ('5', NULL, 'x'), ('6', NULL, '1')$$);
SELECT winnow.alter_target('line', reject_together => '{invoice}') \g /dev/null
SELECT is(t.run('line'), 'partial: read 6, rejected 3, loaded 3', 'one bad row holds back its group');
SELECT is(t.findings('line'), '1 reject_together, 3 type, 5 type', 'groups go by typed value, and a null is in none');
SELECT is((SELECT reasons FROM winnow.rejects WHERE row_number = 1), 'invoice: held back with row 3, which was rejected',
          'the reason names the bad row');

CALL t.refill('line', $$('10', '1', '1'), ('11', '2', '1'), ('10', '2', '5'), ('12', '3', '1')$$);
SELECT is(t.run('line'), 'partial: read 4, rejected 2, loaded 2', 'a repeated key holds back its group');
SELECT is(t.findings('line'), '2 reject_together, 3 unique', 'but not that of the first row with the key');

CALL t.refill('line', $$('20', '4', '99'), ('21', '5', '1'), ('22', '5', '99'), ('23', '5', '2')$$);
SELECT is(t.run('line'), 'partial: read 4, rejected 3, loaded 1', 'so does a row that only the table refuses');
SELECT is(t.rows('SELECT id FROM line WHERE id >= 20'), '(20)', 'and no part of that group stays');

CALL t.refill('line', $$('2', '8', '1'), ('30', '8', 'x'), ('31', '8', '3')$$);
SELECT is(t.run('line'), 'partial: read 3, rejected 2, unchanged 1', 'a row that is loaded already stays unchanged');

SELECT winnow.alter_target('line', reject_together => '{invoce}') \g /dev/null
SELECT alike(t.failure('line'), 'failed: %"invoce"%', 'a column that is not there fails the run');

SELECT * FROM finish();
