import { decodeTaskMessages, encodeJobData } from './job-format.ts';

const IMMEDIATE_JOB = '{"hints":[{"saga":"a","version":3,"step":1,"phase":"action","fence":2}]}';
const DELAYED_JOB =
  '{"hints":[{"saga":"b","version":7,"step":4,"phase":"undo","fence":5,"origin":"https://shop.example"}],"dueAt":1700000000000}';

it.each([IMMEDIATE_JOB, DELAYED_JOB])('encodes the messages of a stored job to the same JSON: %s', (json) => {
  const storedJobData = JSON.parse(json);

  expect(JSON.stringify(encodeJobData(decodeTaskMessages(storedJobData), storedJobData.dueAt))).toBe(json);
});
