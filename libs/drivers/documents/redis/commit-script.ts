/**
 * Applies edits and their receipt atomically. Redis has no rollback, so every check precedes the first write: the
 * `#!lua` line makes the server check its memory limit, and the script checks the user's ACL.
 *
 * KEYS: one for each edit; then, with receipts, the saga's receipts, the order counter and the row history.
 * ARGV: the edits as JSON; then the step and the history updates as JSON; then, for a write, the receipt's content.
 * Returns the write's order, `conflict` or `duplicate`.
 */
export const COMMIT_SCRIPT = `#!lua
local edits, step, updates, content = cjson.decode(ARGV[1]), ARGV[2], cjson.decode(ARGV[3] or '[]'), ARGV[4]
local receipts, counter, history = KEYS[#edits + 1], KEYS[#edits + 2], KEYS[#edits + 3]

local function requirePermission(...)
  if not redis.acl_check_cmd(...) then error({ err = 'NOPERM The user may not run ' .. select(1, ...) }) end
end

local function isHashEqual(key, hash)
  if redis.call('TYPE', key).ok ~= 'hash' or redis.call('HLEN', key) ~= #hash.fields then return false end
  for _, field in ipairs(hash.fields) do
    if redis.call('HGET', key, field[1]) ~= field[2] then return false end
  end
  return redis.call('PEXPIRETIME', key) == tonumber(hash.expires)
end

if step and redis.call('HGET', receipts, step) ~= (not content and 'applied') then return 'conflict' end
for index, edit in ipairs(edits) do
  local key = KEYS[index]
  if edit.before and not isHashEqual(key, edit.before) then return 'conflict' end
  if not edit.before and redis.call('EXISTS', key) == 1 then return 'duplicate' end
  requirePermission('HSET', key, '', '')
  requirePermission('HDEL', key, '')
  requirePermission('DEL', key)
  requirePermission('PEXPIREAT', key, '1')
  requirePermission('PERSIST', key)
end
for _, update in ipairs(updates) do
  local value = redis.call('HGET', history, update.rowKey)
  if value and string.match(value, ' (.*)') ~= update.expected then return 'conflict' end
end
if step then requirePermission('HSET', history, '', '') end

local order = content and redis.call('INCR', counter) or 0
if content then
  redis.call('HSET', receipts, step, 'applied', step .. ':order', order, step .. ':content', content)
elseif step then
  redis.call('HSET', receipts, step, 'undone')
end
for _, update in ipairs(updates) do redis.call('HSET', history, update.rowKey, update.next) end
for index, edit in ipairs(edits) do
  local key = KEYS[index]
  if edit.isDelete then redis.call('DEL', key) end
  for _, field in ipairs(edit.set) do redis.call('HSET', key, field[1], field[2]) end
  for _, name in ipairs(edit.unset) do redis.call('HDEL', key, name) end
  if edit.expires == '-1' then
    redis.call('PERSIST', key)
  elseif edit.expires then
    redis.call('PEXPIREAT', key, edit.expires)
  end
end
return order`;
