import { HTTP_STATUS_BY_CODE } from '#errors';
import { Settings } from '#runtime';
import { readTableUnderHeading } from './manual.ts';

const PAGE = 'docs/configuration.md';
const listCodeSpans = (cell: string) => [...cell.matchAll(/`([^`]+)`/g)].map(([, text]) => text!);

describe('the table of settings', () => {
  const rows = readTableUnderHeading('Settings', PAGE).map(([name, defaultValue]) => [
    listCodeSpans(name!)[0]!,
    listCodeSpans(defaultValue!)[0],
  ]);

  it('lists exactly the environment variables that Settings reads', () => {
    const accessedNames = new Set<string | symbol>();

    new Settings(new Proxy({}, { get: (_environment, name) => void accessedNames.add(name) }));

    expect(new Set(rows.map(([name]) => name))).toEqual(accessedNames);
  });

  it('lists the defaults that Settings uses', () => {
    expect(new Settings(Object.fromEntries(rows))).toEqual(new Settings({}));
  });
});

it('documents the HTTP status, cause and remedy of every error code', () => {
  const sentence = expect.stringMatching(/\w.*\.$/);

  const rows = readTableUnderHeading('Codes', 'docs/errors.md').map(([code, ...cells]) => [
    listCodeSpans(code!)[0],
    cells,
  ]);

  expect(Object.fromEntries(rows)).toEqual(
    Object.fromEntries(
      Object.entries(HTTP_STATUS_BY_CODE).map(([code, status]) => [code, [String(status), sentence, sentence]]),
    ),
  );
});
