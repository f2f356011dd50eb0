import { buildAvroFile, buildWorkbook } from '../../support/file-builders.ts';
import { scanTable, useFiles } from './harness.ts';

const { storeUpload } = useFiles();

/** Builds the stored schema of a table of reader version 3, which has no `definition`. */
function buildLegacySchema(types: Record<string, string>): any {
  const columns = Object.entries(types).map(([name, type]) => ({ name, type, isNullable: true }));
  return { sourceName: 'data', name: 'data', columns, key: [], isWritable: false };
}

const renamedStyles = buildWorkbook(
  { data: [['day'], [[45_293, 'yyyy-mm-dd']]] },
  { editParts: ({ 'xl/styles.xml': styles, ...parts }) => ({ ...parts, 'xl/Styles.xml': styles! }) },
);
const codesAndFormulas = buildWorkbook({
  data: [
    ['code', 'sum'],
    [[1220, '000-00-0000'], { xml: '><f>A2</f><v/>' }],
  ],
});

it.concurrent.each<[any, string | Promise<Buffer>, Record<string, string>, string[]]>([
  [
    'Csv',
    'a,b,c\n$1,NA,"101,102,205"\n$2,3,101\n',
    { a: 'string', b: 'string', c: 'long' },
    ['$1|NA|101102205', '$2|3|101'],
  ],
  ['Csv', 'options,weight\n"2,3",1.250\n4,2.500\n', { options: 'decimal', weight: 'long' }, ['2.3|1250', '4.0|2500']],
  ['Csv', 'id,t\n1,"a \\"b\\" c"\n', { id: 'long', t: 'string' }, ['1|"a \\"b\\" c"']],
  [
    'Csv',
    'a,b\n,kg\nx,1\ny,\na,b\nTotal,$1\n',
    { a: 'string', b: 'string' },
    ['NULL|kg', 'x|1', 'y|NULL', 'a|b', 'Total|$1'],
  ],
  ['Tsv', 'id\tt\n1\t"a\n2\tb"\n', { id: 'long', t: 'string' }, ['1|a\n2\tb']],
  ['Json', '{"a":[1,2],"b":[3,4]}', { a: 'Json', b: 'Json' }, ['[1,2]|[3,4]']],
  ['Excel', renamedStyles, { day: 'long' }, ['45293']],
  ['Excel', codesAndFormulas, { code: 'long', sum: 'string' }, ['1220|=A2']],
  ['Avro', buildAvroFile({ v: ['float', 'double'] }, [{ v: { double: 1.5 } }]), { v: 'Json' }, ['{"double":1.5}']],
])(
  'keeps the values of a %s table of reader version 3 when it is converted again (%#)',
  async (format, content, types, expected) => {
    const connector = (await storeUpload(format, content)).openSource();
    const storedSchema = buildLegacySchema(types);

    const updatedSchema = await connector.describeTable('data', 'Table', {
      columns: storedSchema.columns,
      storedSchema,
    });

    expect(await scanTable(connector, storedSchema)).toEqual(expected);
    expect(await scanTable(connector, updatedSchema!)).toEqual(expected);
  },
);
