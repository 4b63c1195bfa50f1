-- Writes the tour's input to :file: 100,000 payments, four of them faulty.

COPY (
    SELECT CASE n
               WHEN 0 THEN 'id,customer,amount,paid_on'
               WHEN 12345 THEN '12345,Ada,twelve,2026-03-01'
               WHEN 34567 THEN '34567,Grace,-5.00,2026-03-02'
               WHEN 67890 THEN '17,Edgar,20.00,2026-03-03'
               WHEN 89012 THEN '89012,Barbara,7.50,2026-02-30'
               ELSE concat_ws(',', n, (ARRAY['Ada', 'Grace', 'Edgar', 'Barbara'])[n % 4 + 1],
                              round((n * 37 % 50000 + 1) / 100.0, 2), date '2026-01-01' + n % 365)
           END
    FROM generate_series(0, 100000) AS n
) TO :'file';
