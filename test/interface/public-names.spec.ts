// Snapshots of the names that users' programs, dashboards and stored jobs depend on.
// A difference is a change of the public interface: it needs an entry in CHANGELOG.md.
import { globSync, readFileSync } from 'node:fs';
import ts from 'typescript';
import { useStack } from '../support/stack.ts';
import { buildCallStep } from '../support/steps.ts';

const stack = useStack();

/** Returns the first capture group of every match of `pattern` in the files that match `glob`, sorted. */
function listMatches(glob: string, pattern: RegExp) {
  const names = globSync(glob).flatMap((path) => [...readFileSync(path, 'utf8').matchAll(pattern)]);
  return [...new Set(names.map((match) => match[1]))].sort();
}

it('keeps the routes, parameters and schemas of the OpenAPI document', async () => {
  const document = await stack.api.requestOk('GET', '/openapi.json');
  const isDocumentation = (key: string, value: unknown) =>
    (key === 'description' || key === 'summary') && typeof value === 'string';
  const toJson = (value: unknown) =>
    JSON.stringify(value, (key, item) => (isDocumentation(key, item) ? undefined : item));

  const operations = Object.entries<object>(document.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => [`${method} ${path}`, toJson(operation)]),
  );
  const schemas = Object.entries(document.components.schemas).map(([name, schema]) => [name, toJson(schema)]);

  expect(Object.fromEntries(operations)).toMatchSnapshot('operations');
  expect(Object.fromEntries(schemas)).toMatchSnapshot('schemas');
});

it('keeps the names, types and labels of the metrics', async () => {
  await stack.api.run({ steps: [buildCallStep('ping')] });

  const text: string = await stack.api.requestOk('GET', '/metrics');
  const types = text.match(/(?<=^# TYPE )kiwi_.*/gm)!;
  const labels = text.match(/^kiwi_\w+\{.*\}/gm)!.map((series) => series.replaceAll(/="[^"]*"/g, ''));

  expect(types.sort()).toMatchSnapshot('types');
  expect([...new Set(labels)].sort()).toMatchSnapshot('labels');
});

it('keeps the names of the queues', async () => {
  const { queues } = await stack.api.requestOk('GET', '/admin/queues/api/queues');

  expect(queues.map(({ name }: { name: string }) => name).sort()).toMatchSnapshot();
});

it.each(['index', 'activities'])('keeps the exports of the TypeScript SDK module %s', (name) => {
  const path = `libs/client/${name}.ts`;
  const program = ts.createProgram([path], { module: ts.ModuleKind.NodeNext, noLib: true, types: [] });
  const checker = program.getTypeChecker();

  const symbols = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path)!)!);

  expect(symbols.map((symbol) => symbol.name).sort()).toMatchSnapshot();
});

it.each([
  ['Python', 'libs/sdk-python/*/__init__.py', /^ {4}"(\w+)",$/gm],
  ['Java', 'libs/sdk-java/src/main/**/*.java', /^public (?:\w+ )*(?:class|record|enum|interface) (\w+)/gm],
  ['.NET', 'libs/sdk-dotnet/**/*.cs', /^public (?:\w+ )*(?:class|record|enum|interface) (\w+)/gm],
])('keeps the public types of the %s SDK', (_language, glob, pattern) => {
  expect(listMatches(glob, pattern)).toMatchSnapshot();
});
