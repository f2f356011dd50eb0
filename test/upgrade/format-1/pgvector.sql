SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
CREATE EXTENSION IF NOT EXISTS vector WITH SCHEMA public;
CREATE TABLE public.items (
    id integer NOT NULL,
    name character varying(40),
    quantity integer,
    embedding public.vector(2) DEFAULT '[0.5,0.25]'::public.vector
);
CREATE TABLE public.kiwi_saga_receipts (
    saga uuid NOT NULL,
    step integer NOT NULL,
    state text NOT NULL,
    write_order bigint,
    content text,
    created_at timestamp with time zone DEFAULT now() NOT NULL
);
INSERT INTO public.items VALUES (11, 'new', 1, '[0.5,0.25]');
INSERT INTO public.items VALUES (1, 'renamed', 10, '[0.5,0.25]');
INSERT INTO public.items VALUES (2, 'item 2', 15, '[0.5,0.25]');
INSERT INTO public.items VALUES (14, 'new', 1, '[0.5,0.25]');
INSERT INTO public.items VALUES (4, 'renamed', 10, '[0.5,0.25]');
INSERT INTO public.items VALUES (5, 'item 5', 15, '[0.5,0.25]');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2e66-738e-aa3a-4e77796c32e8', 0, 'applied', 29440512, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"insert","table":"public.items","key":["id"],"columns":["id","name","quantity","embedding"]}],"rowCount":1,"rows":[["11","new","1","[0.5,0.25]"]],"inserted":{"table":"public.items","by":"755"}}', '2027-01-08 02:58:57.319262+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2e66-738e-aa3a-4e77796c32e8', 1, 'applied', 29441352, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["1","renamed"]],"before":[["1","item 1"]]}],"rowCount":1,"rows":[["1","renamed","10","[0.5,0.25]"]]}', '2027-01-08 02:58:57.357807+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2e66-738e-aa3a-4e77796c32e8', 2, 'applied', 29442072, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["2","15"]],"before":[["2","10"]]}],"rowCount":1,"rows":[["2","item 2","15","[0.5,0.25]"]]}', '2027-01-08 02:58:57.379701+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2e66-738e-aa3a-4e77796c32e8', 3, 'applied', 29442688, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"delete","table":"public.items","key":["id"],"columns":["id","name","quantity","embedding"]}],"rowCount":1,"rows":[["3","item 3","10","[0.5,0.25]"]]}', '2027-01-08 02:58:57.408592+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2f25-7738-84bc-18c7f16dfd69', 0, 'applied', 29443320, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"insert","table":"public.items","key":["id"],"columns":["id","name","quantity","embedding"]}],"rowCount":1,"rows":[["14","new","1","[0.5,0.25]"]],"inserted":{"table":"public.items","by":"759"}}', '2027-01-08 02:58:57.470252+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2f25-7738-84bc-18c7f16dfd69', 1, 'applied', 29444008, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","name"],"set":["name"],"incremented":[],"rows":[["4","renamed"]],"before":[["4","item 4"]]}],"rowCount":1,"rows":[["4","renamed","10","[0.5,0.25]"]]}', '2027-01-08 02:58:57.488522+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2f25-7738-84bc-18c7f16dfd69', 2, 'applied', 29444704, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"update","table":"public.items","key":["id"],"columns":["id","quantity"],"set":["quantity"],"incremented":["quantity"],"rows":[["5","15"]],"before":[["5","10"]]}],"rowCount":1,"rows":[["5","item 5","15","[0.5,0.25]"]]}', '2027-01-08 02:58:57.500959+00');
INSERT INTO public.kiwi_saga_receipts VALUES ('01a2f33c-2f25-7738-84bc-18c7f16dfd69', 3, 'applied', 29445320, '{"columns":["id","name","quantity","embedding"],"forms":["number","text","number","vector"],"changes":[{"kind":"delete","table":"public.items","key":["id"],"columns":["id","name","quantity","embedding"]}],"rowCount":1,"rows":[["6","item 6","10","[0.5,0.25]"]]}', '2027-01-08 02:58:57.508774+00');
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.kiwi_saga_receipts
    ADD CONSTRAINT kiwi_saga_receipts_pkey PRIMARY KEY (saga, step);
