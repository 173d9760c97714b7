-- An expression that is just a column's name needs no quotes, if it can mean nothing else.
SELECT no_plan();

CREATE TABLE item (a text, b text, c text);
CREATE TABLE item_in ("itemID", "Code", code, "NULL") AS VALUES ('7', 'capital', 'small', 'word');
CALL t.register('item');
SELECT winnow.map('item.src', 'a', 'itemID'), winnow.map('item.src', 'b', 'Code'), winnow.map('item.src', 'c', 'NULL'), t.run('item') \g /dev/null
SELECT is(t.rows('SELECT a FROM item'), '(7)', 'a name with capitals is that column');
SELECT is(t.rows('SELECT b, c FROM item'), '(small,)', 'but SQL that means something already keeps its meaning');

SELECT * FROM finish();
