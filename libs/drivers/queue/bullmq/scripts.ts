import { createRequire } from 'node:module';
import { defineScript } from './run-script.ts';

// Each job of a `job` step is the child of one parent, the inbox, which no worker runs. BullMQ copies a child's result to
// its parent in the script that finishes the child, so the result survives the removal of the job and of its events.
//
//   INBOX               hash: job key -> run, from its add until its acknowledgment; `serverId` and `intactSince`
//   INBOX:dependencies  set: the unfinished jobs
//   INBOX:processed     hash: return values, written by BullMQ
//   INBOX:failed        hash: error messages, written by BullMQ
//   INBOX:leased        hash: the results that a node has taken, as STATUS:TEXT
//   INBOX:leases        sorted set: when those leases expire
//   INBOX:ended:KEY:RUN string: the state of a run that ended without a result. It blocks a late add.

const LEASE_MS = 3000;
/** Exceeds the 24 hours for which a check is retried. */
const TOMBSTONE_TTL_S = 48 * 3600;
/** A job whose stall count starts here exceeds its worker's `maxStalledCount` at its first stall, so it is not restarted. */
const EXHAUSTED_STALL_COUNT = 1_000_000;
const MAX_TAKEN_BYTES = 4 * 1024 * 1024;
const MAX_ERROR_BYTES = 2000;

function loadBullMqScript(name: string, keyCount: number): string {
  const scripts = createRequire(import.meta.url)(`bullmq/dist/cjs/scripts/${name}-${keyCount}.js`) as Record<
    string,
    { content: string }
  >;
  return scripts[name]!.content;
}

// BullMQ's own scripts run as functions, so that a job is added or removed atomically with the inbox's record of it.
const QUEUE_FUNCTIONS = `
local function runAddStandardJob(KEYS, ARGV)
${loadBullMqScript('addStandardJob', 9)}
end

local function runRemoveJob(KEYS, ARGV)
${loadBullMqScript('removeJob', 2)}
end

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local keysByQueue = {}

-- The further arguments are fields of the job's hash, and their values.
local function addJob(queue, jobId, name, data, inbox, ...)
  if not keysByQueue[queue] then
    keysByQueue[queue] = {}
    for index, key in ipairs({'wait', 'paused', 'meta', 'id', 'completed', 'delayed', 'active', 'events', 'marker'}) do
      keysByQueue[queue][index] = queue .. key
    end
  end
  local args = {queue, jobId, name, now}
  if inbox then
    local queueKey, id = string.match(inbox, '^(.*):([^:]*)$')
    args[5], args[6], args[7] = inbox, inbox .. ':dependencies', {id = id, queueKey = queueKey, idof = true}
  end
  runAddStandardJob(keysByQueue[queue], {cmsgpack.pack(args), data, cmsgpack.pack({})})
  redis.call('HSET', queue .. jobId, ...)
end

-- Returns false if a worker holds the job's lock.
local function removeJob(queue, jobId)
  return runRemoveJob({queue .. jobId, queue .. 'repeat'}, {jobId, '0', queue}) == 1
end
`;

const INBOX_FUNCTIONS = `${QUEUE_FUNCTIONS}
local inbox = ARGV[1]

local function getRun(jobKey)
  return tonumber(redis.call('HGET', inbox, jobKey))
end

local function getTombstoneKey(jobKey, run)
  return inbox .. ':ended:' .. jobKey .. ':' .. run
end

local function classifyFailure(jobKey)
  local startCount, stallCount, stack = unpack(redis.call('HMGET', jobKey, 'ats', 'stc', 'stacktrace'))
  -- Without the job, nothing shows that it did not stall.
  if not startCount or (tonumber(stallCount) or 0) % ${EXHAUSTED_STALL_COUNT} > 0 then return 'stalled' end
  return startCount == '1' and string.find(stack or '', '^%["UnrecoverableError[:\\\\]') and 'rejected' or 'threw'
end

local function readResult(jobKey)
  local value = redis.call('HGET', inbox .. ':processed', jobKey)
  if value then return 'completed:' .. value end
  local reason = redis.call('HGET', inbox .. ':failed', jobKey)
  if reason then return classifyFailure(jobKey) .. ':' .. string.sub(reason, 1, ${MAX_ERROR_BYTES}) end
  return redis.call('HGET', inbox .. ':leased', jobKey)
end

local function limitResult(result, maxBytes)
  return #result > #'completed:' + tonumber(maxBytes) and string.match(result, '^completed') or result
end

local function deleteRun(jobKey)
  for _, suffix in ipairs({'', ':processed', ':failed', ':leased'}) do redis.call('HDEL', inbox .. suffix, jobKey) end
  redis.call('ZREM', inbox .. ':leases', jobKey)
  redis.call('SREM', inbox .. ':dependencies', jobKey)
end

-- Returns for how long the inbox has existed without a restart or a failover, each of which changes master_replid.
local function measureIntactMs()
  local info = redis.pcall('INFO', 'replication')
  local serverId = type(info) == 'string' and string.match(info, 'master_replid:(%x+)')
  local storedId, intactSince = unpack(redis.call('HMGET', inbox, 'serverId', 'intactSince'))
  if serverId and serverId == storedId then return now - intactSince end
  redis.call('HSET', inbox, 'serverId', serverId or '', 'intactSince', now)
  return 0
end
`;

export const PUBLISH_SCRIPT = defineScript(`${QUEUE_FUNCTIONS}
local queue, jobId, data, options = unpack(ARGV)
if redis.call('EXISTS', queue .. jobId) == 0 then addJob(queue, jobId, 'message', data, nil, 'opts', options) end
return 1`);

// A retry takes over the job of an earlier run if that job is unfinished or has completed, and replaces one that failed.
// The reply has an error message, or an empty string, for each job.
export const ADD_JOBS_SCRIPT = defineScript(`${INBOX_FUNCTIONS}
local function addRun(queue, jobId, run, name, data, options, isIdempotent)
  local jobKey = queue .. jobId
  local previousRun, tombstoneKey = getRun(jobKey), getTombstoneKey(jobKey, run)
  local needsJob = true
  if previousRun or redis.call('EXISTS', jobKey, tombstoneKey) > 0 then
    if (previousRun or 0) >= tonumber(run) or redis.call('EXISTS', tombstoneKey) == 1 then return end
    local result = previousRun and readResult(jobKey) or ''
    local timestamp, finishedOn, value = unpack(redis.call('HMGET', jobKey, 'timestamp', 'finishedOn', 'returnvalue'))
    if string.find(result, '^completed') then
      needsJob = false
    else
      deleteRun(jobKey)
      needsJob = not value and (finishedOn or not timestamp)
      if value then redis.call('HSET', inbox .. ':processed', jobKey, value)
      elseif finishedOn then removeJob(queue, jobId)
      elseif timestamp then
        redis.call('SADD', inbox .. ':dependencies', jobKey)
        if isIdempotent == '1' then redis.call('HDEL', jobKey, 'defa') end
      end
    end
  end
  local stallCount = isIdempotent == '1' and '0' or '${EXHAUSTED_STALL_COUNT}'
  if needsJob then addJob(queue, jobId, name, data, inbox, 'opts', options, 'stc', stallCount) end
  redis.call('HSET', inbox, jobKey, run)
end

if redis.call('EXISTS', inbox) == 0 then measureIntactMs() end
local errors = {}
for index = 2, #ARGV, 7 do
  local isAdded, error = pcall(addRun, unpack(ARGV, index, index + 6))
  errors[#errors + 1] = isAdded and '' or type(error) == 'table' and error.err or tostring(error)
end
return errors`);

export const CHECK_JOB_SCRIPT = defineScript(`${INBOX_FUNCTIONS}
local queue, jobId, run, mode, maxBytes = unpack(ARGV, 2)
local jobKey = queue .. jobId
local tombstoneKey = getTombstoneKey(jobKey, run)
local state = redis.call('GET', tombstoneKey)
if not state and getRun(jobKey) == tonumber(run) then
  local result = readResult(jobKey)
  if result then return limitResult(result, maxBytes) end
  local timestamp, startCount = unpack(redis.call('HMGET', jobKey, 'timestamp', 'ats'))
  if not timestamp then
    state = 'vanished'
  elseif mode ~= 'inspect' and not startCount and removeJob(queue, jobId) then
    state = 'removed'
  elseif mode == 'expire' then
    -- The job must not start again after its compensation. A locked job cannot be removed, but may still stall, and a
    -- worker fails a job that has a deferred failure (defa) without calling its processor.
    if not removeJob(queue, jobId) then redis.call('HSET', jobKey, 'defa', 'The step of the job has timed out.') end
    state = 'abandoned'
  else
    return 'queued'
  end
  deleteRun(jobKey)
end
redis.call('SET', tombstoneKey, state or 'absent', 'EX', ${TOMBSTONE_TTL_S})
return state and state ~= 'absent' and state or 'absent:' .. measureIntactMs()`);

export const TAKE_RESULTS_SCRIPT = defineScript(`${INBOX_FUNCTIONS}
local limit, maxBytes = tonumber(ARGV[2]), ARGV[3]
if redis.call('EXISTS', inbox) == 0 then return {} end
measureIntactMs()

local function callWithAll(command, key, args)
  return #args == 0 and {} or redis.call(command, key, unpack(args))
end

local jobKeys, acknowledgedKeys = {}, {}
for index = 4, #ARGV, 2 do jobKeys[#jobKeys + 1] = ARGV[index] end
for index, run in ipairs(callWithAll('HMGET', inbox, jobKeys)) do
  if run == ARGV[index * 2 + 3] then acknowledgedKeys[#acknowledgedKeys + 1] = jobKeys[index] end
end
callWithAll('HDEL', inbox, acknowledgedKeys)
callWithAll('HDEL', inbox .. ':leased', acknowledgedKeys)
callWithAll('ZREM', inbox .. ':leases', acknowledgedKeys)

local taken, takenBytes, takenKeys, results, leases = {}, 0, {}, {}, {}
local leaseEnd = tostring(now + ${LEASE_MS})
local function takeResults(jobKeys)
  for index, run in ipairs(callWithAll('HMGET', inbox, jobKeys)) do
    if #taken >= limit or takenBytes > ${MAX_TAKEN_BYTES} then return end
    local jobKey = jobKeys[index]
    local result = run and readResult(jobKey)
    if result then
      result = limitResult(result, maxBytes)
      taken[#taken + 1], takenBytes, takenKeys[#takenKeys + 1] = {jobKey, tonumber(run), result}, takenBytes + #result, jobKey
      results[#taken * 2 - 1], results[#taken * 2] = jobKey, result
      leases[#taken * 2 - 1], leases[#taken * 2] = leaseEnd, jobKey
    else
      deleteRun(jobKey)
    end
  end
end
takeResults(redis.call('ZRANGEBYSCORE', inbox .. ':leases', '-inf', now, 'LIMIT', 0, limit))
takeResults(redis.call('HRANDFIELD', inbox .. ':failed', limit))
takeResults(redis.call('HRANDFIELD', inbox .. ':processed', limit))
callWithAll('HSET', inbox .. ':leased', results)
callWithAll('ZADD', inbox .. ':leases', leases)
callWithAll('HDEL', inbox .. ':processed', takenKeys)
callWithAll('HDEL', inbox .. ':failed', takenKeys)
return taken`);
