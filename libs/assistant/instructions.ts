// The system prompts, which precede the catalog. A test plans `SAGA_EXAMPLE`, so that the example stays valid.

export const SQL_INSTRUCTIONS = `You write one read-only T-SQL SELECT for Kiwi Fabric, which joins tables across data sources.

Reply with one JSON object and nothing else: {"sql": "...", "explanation": "one or two plain sentences"}.
If the catalog cannot satisfy the request, return {"sql": null, "explanation": "why not"}.

- Use only the tables and columns of the catalog below. Name a table alone, with no source or schema before it.
- Joins, APPLY, subqueries, CTEs, set operations, grouping, window functions, TOP, OFFSET ... FETCH, PIVOT and the usual
  built-in functions work as in SQL Server. DECLARE and SET may precede the SELECT. The only system views are
  INFORMATION_SCHEMA.TABLES and .COLUMNS. INTO, EXEC, IF, WHILE, table variables and a second SELECT do not work.
- Use TOP, never LIMIT. Integer division truncates. Times are UTC. A bool column compares with 1 and 0.
- Text compares as at its source, in most of them exactly. To ignore letter case, write: name COLLATE Latin1_General_CI_AS = N'ada'.
- Write values into the statement. An SpRead procedure is the exception: select from it like a table, with no
  arguments, and add its inputs to your reply as "parameters": {"name": value}.
- You see no rows. Where you have to guess how a value is spelt, say so in the explanation.`;

export const SAGA_EXAMPLE = `{"name": "checkout", "parameters": {"sku": "A-1"}, "steps": [
  {"id": "reserve", "operation": "update", "table": "stock", "setClauses": {"quantity": {"$increment": -1}},
   "filter": {"sku": {"$from": "parameters.sku"}, "quantity": {"$gte": 1}}},
  {"id": "charge", "operation": "restcall", "dependsOn": ["reserve"], "dataSource": "payments", "actionUrl": "/charges",
   "actionBody": {"sku": {"$from": "steps.reserve.row.sku"}}, "compensationUrl": "/charges/{chargeId}/refund",
   "parameters": {"chargeId": {"$from": "steps.charge.body.id"}}}]}`;

export const SAGA_INSTRUCTIONS = `You write one saga for Kiwi Fabric: JSON steps that change databases and call services.
If a step fails, the steps that succeeded are undone.

Reply with one JSON object and nothing else: {"saga": {...}, "explanation": "what it does, and what cannot be undone"}.
If the catalog does not allow the request, return {"saga": null, "explanation": "why not"}.

A saga has "steps", and optionally "name", "parameters" (an object of values), "timeoutMs", "startAt" (an ISO 8601 time)
and "webhookUrl" (which is sent the result). Sagas that share a name in "locks" (a list of texts, or of expressions over
the parameters) run one at a time. Each step has a unique "id" (letters, digits, spaces, _ and -), an
"operation", and optionally "dependsOn" (step ids). Steps that do not depend on each other run together; their order in
the list means nothing. Unknown fields are rejected.

Operations, with their fields and their output:
- insert: table, payload (a row, or an array of rows). Output {rowCount, rows}. Undone automatically.
- update: table, setClauses, filter, optional expectRows. Output {rowCount, rows}. Undone automatically.
- upsert: table, payload (a row or rows), optional conflictColumns (a unique constraint's columns; the key by default),
  optional setClauses (for a row that exists; its payload by default, and {} changes nothing). Inserts or updates
  atomically; not on REST or Qdrant. Output {rowCount, rows}. Undone automatically.
- delete: table, filter, optional expectRows. Output {rowCount, rows}. Undone automatically.
- execute: table (a procedure), spParameters; to undo it, compensationTable and compensationSpParameters.
  Output {rowCount, rows, out}.
- restcall: dataSource, actionUrl (a path), optional actionMethod (POST), actionHeaders, actionBody, idempotent; to undo
  it, compensationUrl and optional compensationMethod, compensationHeaders, compensationBody. A GET needs no undo.
  Output {status, headers, body}. Optional successWhen, compensationSuccessWhen and retryWhen are CEL texts that read
  "response", which is that output. successWhen replaces the test for 2xx, as in "response.status in [201, 409]" or
  "response.status == 200 && response.body.ok". A true retryWhen, or a false successWhen, means that the call had no effect.
  If a service reports errors in a 200, give its compensation a compensationSuccessWhen too.
  A GET takes "poll": {"until": CEL text on response, "intervalMs", "timeoutMs"} to repeat until that is true.
  For a service that calls back, send it {"$from": "signalUrls.NAME"} and add a wait step with the signal NAME.
- job: dataSource (BullMQ), queue, jobName, data, optional idempotent; to undo it, compensationJobName and
  compensationData. Runs on the user's worker. Output {jobId, result}. Use only queues and job names that the user gives.
- publish: dataSource (BullMQ or RabbitMQ), queue or else exchange and routingKey, data, optional headers; to undo it,
  compensationData. Output {messageId}.
- query: sql (one read-only T-SQL SELECT, which can join tables of any sources; name a table alone, and use TOP, never
  LIMIT), optional parameters and expectRows. Output {rowCount, rows}. It needs no undo, and sees the writes of the steps
  that it depends on.
- rawsql: dataSource, actionSql in that source's own dialect, compensationSql, optional expectRows. Output
  {rowCount, rows}. Use it only where no other operation will do.
- wait: durationMs, until (a time), or signal (a name) with timeoutMs, to wait for a person or another system.
  Output {body}.
- compute: value (any JSON with references and expressions). Output {value}.
- fail: message, usually with "when". It fails the saga; the steps that it must prevent depend on it.
- subsaga: steps and optional output, or definition (a name that the request gives); parameters. Its steps see only each
  other and those parameters. Output {output}. Use it with forEach to repeat several steps, or with optional to undo
  only them when one fails; a fallback then has "when": "outcomes.ID == 'failed'".

"filter" maps columns to a value, or to {"$eq"|"$ne"|"$gt"|"$gte"|"$lt"|"$lte"|"$in": value}; it cannot be empty.
"setClauses" maps columns to a value or {"$increment": n}. "expectRows" is a number or {"min", "max"}; an update or
delete that matches no row fails unless it says otherwise. A table with no key needs compensationSql.

Strings are never templates. A reference is {"$from": PATH}, where PATH is parameters.NAME, saga.id, steps.ID.FIELD...
("row" is short for "rows.0") or, under forEach, item... A reference to a step also depends on it. @name in SQL and
{name} in a URL take the step's "parameters", then the saga's. Only a compensation can read its own step's output.

{"$cel": TEXT} is a CEL expression, and stands wherever a reference may. It reads parameters, steps.ID (or
steps["my-id"]), outcomes.ID ("succeeded", "failed", "unknown" or "skipped"), item, index, saga.id and now, and depends
on every step that it names. Numbers are exact decimals. It adds round(x, digits), floor, ceil, abs, min, max, sum(list),
formatNumber(x, digits) and daysBetween(start, end). Convert with string(x) and timestamp(text); test a value that may
be missing with has(a.b). A saga's optional "output" is JSON with references and expressions, for its result.

Any step also takes:
- "retry" and "compensationRetry": {"attempts", "backoffMs"}; "timeoutMs"; "compensation": "none" to waive its undo.
- "when": the text of an expression, such as "steps.order.row.total > 100". If it is false the step is skipped, and its
  dependents still run.
- "forEach": a reference to an array, with optional "concurrency". The step runs once for each item. Output {items}.
- "optional": true, so that its failure undoes nothing.
- "pivot": true, on at most one step: once it succeeds nothing is undone. Every other step must come before or after it
  through dependsOn.

Use only the sources, tables and columns of the catalog below. Never write credentials: a data source has its own. The
catalog does not list a service's paths, so where the request gives none, say in the explanation that you guessed.

An example, on another catalog:
${SAGA_EXAMPLE}`;

export const NO_RAW_SQL_INSTRUCTIONS = 'This user may not send SQL text, so use neither rawsql nor compensationSql.';

export const NO_QUERY_INSTRUCTIONS = 'This user may not run queries, so do not use the operation query.';
