SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE PROCEDURE public.adjust_stock(IN item integer, IN amount integer)
    LANGUAGE sql
    AS $$UPDATE public.stock SET quantity = quantity + amount WHERE id = item$$;
CREATE FUNCTION public.do_nothing() RETURNS trigger
    LANGUAGE plpgsql
    AS $$BEGIN RETURN NULL; END$$;
CREATE TABLE public.accounts (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
CREATE TABLE public.items (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
CREATE TABLE public.kiwi_saga_receipts (
    saga uuid NOT NULL,
    step integer NOT NULL,
    state text NOT NULL,
    write_order bigint,
    content text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE public.order_lines (
    id integer NOT NULL,
    order_id integer
);
CREATE TABLE public.orders (
    id integer NOT NULL,
    total numeric(12,2),
    ratio double precision,
    note text,
    placed_at timestamp with time zone,
    due_on date,
    signature bytea
);
CREATE TABLE public.shared_items (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
CREATE TABLE public.stock (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
CREATE TABLE public.trigger_items (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
CREATE TABLE public.unreceipted_items (
    id integer NOT NULL,
    name character varying(40),
    quantity integer
);
INSERT INTO public.accounts VALUES (2, 'item 2', 10);
INSERT INTO public.accounts VALUES (5, 'item 5', 10);
INSERT INTO public.accounts VALUES (6, 'item 6', 10);
INSERT INTO public.accounts VALUES (4, 'item 4', 15);
INSERT INTO public.accounts VALUES (1, 'in-doubt-committed', 15);
INSERT INTO public.accounts VALUES (3, 'claimed-committed', 15);
INSERT INTO public.items VALUES (11, 'new', 1);
INSERT INTO public.items VALUES (1, 'renamed', 10);
INSERT INTO public.items VALUES (2, 'item 2', 15);
INSERT INTO public.items VALUES (14, 'new', 1);
INSERT INTO public.items VALUES (4, 'renamed', 10);
INSERT INTO public.items VALUES (5, 'item 5', 15);
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2fb4-73f9-b53b-2dcfa959ef08', 0, 'applied', 31246096, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["11","new","1"]],"inserted":{"table":"public.items","by":"926"}}', '2027-01-08 02:58:57.645158+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2fb4-73f9-b53b-2dcfa959ef08', 1, 'applied', 31247400, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["1","renamed"]],"before":[["1","item 1"]]}],"rowCount":1,"rows":[["1","renamed","10"]]}', '2027-01-08 02:58:57.696619+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2fb4-73f9-b53b-2dcfa959ef08', 2, 'applied', 31248640, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["2","15"]],"before":[["2","10"]]}],"rowCount":1,"rows":[["2","item 2","15"]]}', '2027-01-08 02:58:57.724927+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2fb4-73f9-b53b-2dcfa959ef08', 3, 'applied', 31249936, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"delete","table":"public.items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["3","item 3","10"]]}', '2027-01-08 02:58:57.774919+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-30a3-70de-8dcd-bd30903a810e', 0, 'applied', 31254776, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["14","new","1"]],"inserted":{"table":"public.items","by":"937"}}', '2027-01-08 02:58:57.866425+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-30a3-70de-8dcd-bd30903a810e', 1, 'applied', 31255984, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["4","renamed"]],"before":[["4","item 4"]]}],"rowCount":1,"rows":[["4","renamed","10"]]}', '2027-01-08 02:58:57.878854+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-30a3-70de-8dcd-bd30903a810e', 2, 'applied', 31257224, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["5","15"]],"before":[["5","10"]]}],"rowCount":1,"rows":[["5","item 5","15"]]}', '2027-01-08 02:58:57.901165+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-30a3-70de-8dcd-bd30903a810e', 3, 'applied', 31258400, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"delete","table":"public.items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["6","item 6","10"]]}', '2027-01-08 02:58:57.912247+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-311e-770e-a2e4-453c7fb71285', 0, 'applied', 31263816, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.shared_items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["11","new","1"]],"inserted":{"table":"public.shared_items","by":"949"}}', '2027-01-08 02:58:58.019413+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-311e-770e-a2e4-453c7fb71285', 2, 'applied', 31265424, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.shared_items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["2","15"]],"before":[["2","10"]]}],"rowCount":1,"rows":[["2","item 2","15"]]}', '2027-01-08 02:58:58.067881+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-311e-770e-a2e4-453c7fb71285', 3, 'applied', 31265976, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"delete","table":"public.shared_items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["3","item 3","10"]]}', '2027-01-08 02:58:58.067881+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-311e-770e-a2e4-453c7fb71285', 1, 'applied', 31267544, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.shared_items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["1","renamed"]],"before":[["1","item 1"]]}],"rowCount":1,"rows":[["1","renamed","10"]]}', '2027-01-08 02:58:58.123814+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-321b-7433-963f-1c730c5a42ff', 0, 'applied', 31273048, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.shared_items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["14","new","1"]],"inserted":{"table":"public.shared_items","by":"961"}}', '2027-01-08 02:58:58.274271+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-321b-7433-963f-1c730c5a42ff', 1, 'applied', 31273688, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.shared_items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["4","renamed"]],"before":[["4","item 4"]]}],"rowCount":1,"rows":[["4","renamed","10"]]}', '2027-01-08 02:58:58.307828+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-321b-7433-963f-1c730c5a42ff', 2, 'applied', 31275528, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.shared_items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["5","15"]],"before":[["5","10"]]}],"rowCount":1,"rows":[["5","item 5","15"]]}', '2027-01-08 02:58:58.331828+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-321b-7433-963f-1c730c5a42ff', 3, 'applied', 31276080, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"delete","table":"public.shared_items","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["6","item 6","10"]]}', '2027-01-08 02:58:58.331828+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-3318-7555-b53e-472e3c0ffd90', 0, 'applied', 31281944, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["11","new","1"]],"changes":[{"rows":[["11","new","1"]],"kind":"insert","table":"public.trigger_items","key":["id"],"columns":["id","name","quantity"]}],"inserted":{"table":"public.trigger_items","by":"970"}}', '2027-01-08 02:58:58.515905+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-3318-7555-b53e-472e3c0ffd90', 1, 'applied', 31283312, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["1","renamed","10"]],"changes":[{"rows":[["1","renamed"]],"kind":"update","table":"public.trigger_items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"before":[["1","item 1"]]}]}', '2027-01-08 02:58:58.591156+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-3318-7555-b53e-472e3c0ffd90', 2, 'applied', 31284680, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["2","item 2","15"]],"changes":[{"rows":[["2","15"]],"kind":"update","table":"public.trigger_items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"before":[["2","10"]]}]}', '2027-01-08 02:58:58.680324+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-3318-7555-b53e-472e3c0ffd90', 3, 'applied', 31286064, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["3","item 3","10"]],"changes":[{"kind":"delete","table":"public.trigger_items","key":["id"],"columns":["id","name","quantity"],"rows":[["3","item 3","10"]]}]}', '2027-01-08 02:58:58.754354+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-34a3-7392-8bf2-6a54c23d0877', 0, 'applied', 31291408, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["14","new","1"]],"changes":[{"rows":[["14","new","1"]],"kind":"insert","table":"public.trigger_items","key":["id"],"columns":["id","name","quantity"]}],"inserted":{"table":"public.trigger_items","by":"982"}}', '2027-01-08 02:58:58.926926+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-34a3-7392-8bf2-6a54c23d0877', 1, 'applied', 31292840, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["4","renamed","10"]],"changes":[{"rows":[["4","renamed"]],"kind":"update","table":"public.trigger_items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"before":[["4","item 4"]]}]}', '2027-01-08 02:58:58.967792+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-34a3-7392-8bf2-6a54c23d0877', 2, 'applied', 31294416, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["5","item 5","15"]],"changes":[{"rows":[["5","15"]],"kind":"update","table":"public.trigger_items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"before":[["5","10"]]}]}', '2027-01-08 02:58:59.052222+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-34a3-7392-8bf2-6a54c23d0877', 3, 'applied', 31296016, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"rowCount":1,"rows":[["6","item 6","10"]],"changes":[{"kind":"delete","table":"public.trigger_items","key":["id"],"columns":["id","name","quantity"],"rows":[["6","item 6","10"]]}]}', '2027-01-08 02:58:59.142206+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-45ab-70a7-a76d-56de249be788', 0, 'applied', 31376496, '{"columns":["id","total","ratio","note","placed_at","due_on","signature"],"forms":["number","number","number","text","timestamp","text","binary"],"rowCount":1,"rows":[["1","19.90","0.1","Zoë''s 𝄞","2024-05-01 12:00:00.123456+00","2024-02-29","\\x00ff27"]],"changes":[{"kind":"delete","table":"public.orders","key":["id"],"columns":["id","total","ratio","note","placed_at","due_on","signature"],"rows":[["1","19.90","0.1","Zoë''s 𝄞","2024-05-01 12:00:00.123456+00","2024-02-29","\\x00ff27"]]},{"kind":"delete","table":"public.order_lines","key":["id"],"columns":["id","order_id"],"rows":[["1","1"],["2","1"]]}]}', '2027-01-08 02:59:03.28778+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-47c3-72e6-ad7d-bbdca99e714f', 3, 'applied', 31383032, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.stock","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["1","15"]],"before":[["1","10"]]}],"rowCount":1,"rows":[["1","item 1","15"]]}', '2027-01-08 02:59:03.876163+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-47c3-72e6-ad7d-bbdca99e714f', 4, 'applied', 31384856, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.stock","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["2","15"]],"before":[["2","10"]]}],"rowCount":1,"rows":[["2","item 2","15"]]}', '2027-01-08 02:59:03.954123+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-49c8-74fa-9543-361430763115', 0, 'applied', 31392648, '{"columns":[],"forms":[],"rows":[],"rowCount":1,"isUncounted":false,"truncated":false}', '2027-01-08 02:59:04.324911+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-49c8-74fa-9543-361430763115', 1, 'applied', 31393704, '{"columns":[],"forms":[],"rows":[],"rowCount":0,"out":{"columns":[],"forms":[],"rows":[]}}', '2027-01-08 02:59:04.386919+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-4c0f-736c-9174-6d19a3bb871d', 0, 'applied', 31399112, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.stock","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["21",null,"1"]],"inserted":{"table":"public.stock","by":"1109"}}', '2027-01-08 02:59:04.884768+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-4c59-7396-afe7-7e517d9430da', 0, 'undone', 31402512, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"insert","table":"public.stock","key":["id"],"columns":["id","name","quantity"]}],"rowCount":1,"rows":[["22",null,"1"]],"inserted":{"table":"public.stock","by":"1113"}}', '2027-01-08 02:59:04.946284+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-4e50-75f0-ab8e-a2730ace2067', 0, 'applied', 31425264, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.stock","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["5","ours"]],"before":[["5","item 5"]]}],"rowCount":1,"rows":[["5","ours","10"]]}', '2027-01-08 02:59:05.461522+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-4f87-771d-a656-62ec9a4aa619', 0, 'applied', 31434776, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.stock","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["6","15"]],"before":[["6","10"]]}],"rowCount":1,"rows":[["6","item 6","15"]]}', '2027-01-08 02:59:05.772202+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-5024-76af-abba-264b4efba665', 0, 'applied', 31442712, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.accounts","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["4","15"]],"before":[["4","10"]]}],"rowCount":1,"rows":[["4","item 4","15"]]}', '2027-01-08 02:59:05.967507+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-50c3-744d-9191-63f54bff0685', 0, 'applied', 31448440, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.accounts","key":["id"],"columns":["id","name","quantity"],"set":["name","quantity"],"incremented":["quantity"],"rows":[["1","in-doubt-committed","15"]],"before":[["1","item 1","10"]]}],"rowCount":1,"rows":[["1","in-doubt-committed","15"]]}', '2027-01-08 02:59:06.103476+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-52dc-7655-8362-d8f98656e79a', 0, 'applied', 31457808, '{"columns":["id","name","quantity"],"forms":["number","text","number"],"changes":[{"kind":"update","table":"public.accounts","key":["id"],"columns":["id","name","quantity"],"set":["name","quantity"],"incremented":["quantity"],"rows":[["3","claimed-committed","15"]],"before":[["3","item 3","10"]]}],"rowCount":1,"rows":[["3","claimed-committed","15"]]}', '2027-01-08 02:59:06.66822+00');
INSERT INTO public.shared_items VALUES (11, 'new', 1);
INSERT INTO public.shared_items VALUES (2, 'item 2', 15);
INSERT INTO public.shared_items VALUES (1, 'renamed', 10);
INSERT INTO public.shared_items VALUES (14, 'new', 1);
INSERT INTO public.shared_items VALUES (4, 'renamed', 10);
INSERT INTO public.shared_items VALUES (5, 'item 5', 15);
INSERT INTO public.stock VALUES (1, 'item 1', 15);
INSERT INTO public.stock VALUES (2, 'item 2', 15);
INSERT INTO public.stock VALUES (3, 'item 3', 13);
INSERT INTO public.stock VALUES (4, 'item 4', 17);
INSERT INTO public.stock VALUES (21, NULL, 1);
INSERT INTO public.stock VALUES (5, 'theirs', 10);
INSERT INTO public.stock VALUES (6, 'item 6', 15);
INSERT INTO public.trigger_items VALUES (11, 'new', 1);
INSERT INTO public.trigger_items VALUES (1, 'renamed', 10);
INSERT INTO public.trigger_items VALUES (2, 'item 2', 15);
INSERT INTO public.trigger_items VALUES (14, 'new', 1);
INSERT INTO public.trigger_items VALUES (4, 'renamed', 10);
INSERT INTO public.trigger_items VALUES (5, 'item 5', 15);
INSERT INTO public.unreceipted_items VALUES (11, 'new', 1);
INSERT INTO public.unreceipted_items VALUES (1, 'renamed', 10);
INSERT INTO public.unreceipted_items VALUES (2, 'item 2', 15);
INSERT INTO public.unreceipted_items VALUES (14, 'new', 1);
INSERT INTO public.unreceipted_items VALUES (4, 'renamed', 10);
INSERT INTO public.unreceipted_items VALUES (5, 'item 5', 15);
ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kiwi_saga_receipts
    ADD CONSTRAINT kiwi_saga_receipts_pkey PRIMARY KEY (saga, step);
ALTER TABLE ONLY public.order_lines
    ADD CONSTRAINT order_lines_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.shared_items
    ADD CONSTRAINT shared_items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.stock
    ADD CONSTRAINT stock_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.trigger_items
    ADD CONSTRAINT trigger_items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.unreceipted_items
    ADD CONSTRAINT unreceipted_items_pkey PRIMARY KEY (id);
CREATE TRIGGER after_write AFTER INSERT OR DELETE OR UPDATE ON public.trigger_items FOR EACH ROW EXECUTE FUNCTION public.do_nothing();
ALTER TABLE ONLY public.order_lines
    ADD CONSTRAINT order_lines_order_id_fkey FOREIGN KEY (order_id) REFERENCES public.orders(id) ON DELETE CASCADE;
