ALTER TABLE winnow._batch ADD unreadable_under text;
ALTER TABLE winnow._sent ADD last_at timestamptz;
ALTER TABLE winnow._collected ADD batch_ids bigint[];
UPDATE winnow._collected AS c SET batch_ids = ARRAY[b.id]
FROM (SELECT target, source, name, max(batch_id) AS id FROM winnow._batch GROUP BY 1, 2, 3) AS b
WHERE (c.target, c.source, substring(c.path FROM '[^/]*$')) = (b.target, b.source, b.name);
