import { type Cell, buildWorkbook } from '../../support/file-builders.ts';
import { useFiles } from './harness.ts';

const { readTable, readRows, getReadError } = useFiles();

describe('quotes in delimited text', () => {
  const tracks = 'id\ttitle\n1\t"Intro\n2\t"Heroes"\n3\tSingle 7"\n4\tOutro\n';

  it.concurrent.each<[string, string, string[], object?]>([
    ['are literal in a TSV that never quotes', tracks, ['1|"Intro', '2|"Heroes"', '3|Single 7"', '4|Outro']],
    ['are literal before more text', 'a|b\n"Heroes" live|1\n"x|2\n', ['"Heroes" live|1', '"x|2']],
    ['enclose line ends and tabs in a TSV', 'id\tt\n1\t"a\nb"\n2\t"7"" c\td"\n', ['1|a\nb', '2|7" c\td']],
    ['follow the option quoting', 'id,t\n1,"a\n2,b"\n', ['1|"a', '2|b"'], { quoting: 'none' }],
    [
      'may be escaped with a backslash',
      'id,t\n1,"a \\"b\\", c"\n2,"7\\""\n3,"C:\\d\\\\"\n',
      ['1|a "b", c', '2|7"', '3|C:\\d\\'],
    ],
    ['may follow a literal backslash', 'id,t\n1,"C:\\d\\"\n2,"a\\""b"\n', ['1|C:\\d\\', '2|a\\"b']],
  ])('%s', async (_, content, expected, options = {}) => {
    expect(await readRows('Csv', content, { options })).toEqual(expected);
  });

  it.concurrent('are ambiguous where they enclose complete rows of a CSV', async () => {
    expect(await getReadError('Csv', 'id,t\n1,"Intro\n2,x\n3,Single 7"\n')).toMatch(
      /^AMBIGUOUS_FILE: .*row 2.*"quoting"/,
    );
  });

  it.concurrent('are detected beyond the first megabyte', async () => {
    const paddingRows = `0\t${'x'.repeat(1000)}\n`.repeat(1100);

    const actualRows = await readRows('Tsv', tracks.replace('\n', `\n${paddingRows}`));

    expect([actualRows.length, actualRows[1100]]).toEqual([1104, '1|"Intro']);
  });
});

describe('a row that is not data', () => {
  it.concurrent('is detected as units above blanks, markers and currency', async () => {
    const sheet: Cell[][] = [
      ['name', 'weight'],
      [null, 'kg'],
      ['a', 1.5],
      ['b', null],
      ['c', 'n/a'],
    ];

    expect(await getReadError('Excel', buildWorkbook({ sheet }))).toMatch(/^AMBIGUOUS_FILE: .*"kg".*"skipAfterHeader"/);
    expect(await readRows('Excel', buildWorkbook({ sheet }), { options: { skipAfterHeader: 1 } })).toEqual([
      'a|1.5',
      'b|NULL',
      'c|NULL',
    ]);
    expect(await getReadError('Csv', 'name,price\n,net\na,$1\n')).toMatch(/"net".*"skipAfterHeader"/);
  });

  it.concurrent.each(['Total,-,$3', 'Total sales,,3'])('is detected as the totals %s', async (totals) => {
    expect(await getReadError('Csv', `name,city,price\na,x,1\nb,y,2\n${totals}\n`)).toMatch(/totals.*"skipAtEnd"/);
  });

  it.concurrent('is skipped if it repeats the header of a table with numbers', async () => {
    expect(await readRows('Csv', 'name,n\na,1\nname,n\nTotal Recall,2\n')).toEqual(['a|1', 'Total Recall|2']);
    expect(await readRows('Csv', 'a,b\nx,y\na,b\n')).toEqual(['x|y', 'a|b']);
  });
});

describe('a JSON document', () => {
  it.concurrent.each([
    ['{"id":{"0":1,"1":2},"name":{"0":"a","1":"b"}}', ['1|a', '2|b']],
    ['{"columns":["id","name"],"index":[0,1],"data":[[1,"a"],[2,"b"]]}', ['1|a', '2|b']],
    ['{"id":[1,2],"name":["a","b"]}', ['1|a', '2|b']],
    ['{"a":{"id":1},"b":{"id":2}}', ['a|1', 'b|2']],
    ['{"user":{"id":1},"site":{"url":"x"}}', ['{"id":1}|{"url":"x"}']],
  ])('%s has the rows %j', async (content, expected) => {
    expect(await readRows('Json', content)).toEqual(expected);
  });

  it.concurrent('may contain a bare NaN or Infinity, also across a chunk boundary', async () => {
    const jsonPrefix = '[{"text":"a, NaN","n":1.5,"limit":-Infinity},';
    const padding = ' '.repeat(65_536 - jsonPrefix.length - '{"n": N'.length);

    expect(await readTable('Json', `${jsonPrefix}${padding}{"n": NaN}]`)).toEqual({
      types: { text: 'string', n: 'decimal', limit: 'string' },
      rows: ['a, NaN|1.5|-Infinity', 'NULL|NULL|NULL'],
    });
  });
});

describe('a workbook', () => {
  const sheet: Cell[][] = [
    ['id', 'day'],
    [1, [45_293, 'yyyy-mm-dd']],
  ];

  it.concurrent('matches part names in any case and percent-encoded, and reads UTF-16 parts', async () => {
    const content = buildWorkbook(
      { sheet },
      {
        editParts: ({ 'xl/styles.xml': styles, 'xl/strings.xml': strings, ...parts }) => ({
          ...parts,
          'xl/_rels/workbook.xml.rels': parts['xl/_rels/workbook.xml.rels']!.replace('strings', 'shared%20strings'),
          'xl/Styles.xml': styles!,
          'xl/Shared Strings.xml': Buffer.from(`\ufeff${strings}`, 'utf16le'),
        }),
      },
    );

    expect(await readRows('Excel', content)).toEqual(['1|2024-01-02']);
  });

  it.concurrent('matches elements by namespace, and reads only the fallback of alternate content', async () => {
    const alternatives =
      '<mc:AlternateContent xmlns:mc="mc"><mc:Choice><xf/></mc:Choice><mc:Fallback><xf/></mc:Fallback></mc:AlternateContent>';
    const content = buildWorkbook(
      { sheet },
      {
        editParts: (parts) => ({
          ...parts,
          'xl/styles.xml': parts['xl/styles.xml']!.replace('<xf numFmtId="0"/>', alternatives),
          'xl/sheet0.xml': parts['xl/sheet0.xml']!.replace(/<(\/?)/g, '<$1x:')
            .replace('<x:worksheet', '$& xmlns:x="main" xmlns:xdr="drawing"')
            .replace('</x:sheetData>', '$&<x:from><xdr:row>3</xdr:row></x:from>'),
        }),
      },
    );

    expect(await readRows('Excel', content)).toEqual(['1|2024-01-02']);
  });

  it.concurrent('repeats merged text in each row that it spans, and counts a merged number once', async () => {
    const mergedCellRows = [['region', 'fee', 'id'], ['North', 5, 1], [null, null, 2], [], [null, 7, 3]];
    const merges = '<mergeCells><mergeCell ref="A2:A4"/><mergeCell ref="B2:B3"/></mergeCells>';
    const content = buildWorkbook(
      { merged: mergedCellRows },
      {
        editParts: (parts) => ({
          ...parts,
          'xl/sheet0.xml': parts['xl/sheet0.xml']!.replace('</sheetData>', `$&${merges}`),
        }),
      },
    );

    expect(await readRows('Excel', content)).toEqual(['North|5|1', 'North|NULL|2', 'NULL|7|3']);
  });

  it.concurrent('keeps the zeros of a number that is formatted as a code', async () => {
    const formats = ['00000;@', '000\\-00\\-0000', '"INV-"000000', '[Blue]00000_)', '0.00', '#,##0', '0"x"'];
    const content = buildWorkbook({
      sheet: [formats.map((_, index) => `c${index}`), formats.map((format) => [1220, format])],
    });

    expect(await readRows('Excel', content)).toEqual(['01220|000-00-1220|INV-001220|01220|1220|1220|1220']);
  });

  it.concurrent('rejects a formula with no calculated result, unless its cell is not read as a value', async () => {
    const buildFormulaWorkbook = (result: string) =>
      buildWorkbook(
        {
          sheet: [
            ['id', 'sum'],
            [1, 2],
            [2, { xml: `><f>A3+1</f><v>${result}</v>` }],
          ],
        },
        {
          editParts: (parts) => ({
            ...parts,
            'xl/workbook.xml': parts['xl/workbook.xml']!.replace('</sheets>', '$&<calcPr fullCalcOnLoad="1"/>'),
          }),
        },
      );

    for (const result of ['', '0']) {
      expect(await getReadError('Excel', buildFormulaWorkbook(result))).toMatch(
        /^UNREADABLE_FILE: Cell B3 .*no calculated result/,
      );
    }
    expect(await readRows('Excel', buildFormulaWorkbook('3'))).toEqual(['1|2', '2|3']);
    expect(await readRows('Excel', buildFormulaWorkbook(''), { options: { skipAtEnd: 1 } })).toEqual(['1|2']);
    expect(await readRows('Excel', buildFormulaWorkbook(''), { columns: { sum: 'string' } })).toEqual(['2', '=A3+1']);
  });
});
