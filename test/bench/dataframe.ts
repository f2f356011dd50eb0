import { packagePython } from '../sdks/adapters.ts';
import { buildToolchainEnv, buildPythonCommand, runCommand } from '../sdks/toolchains.ts';
import { ROW_COUNT, runWithSalesTable } from './sales.ts';

await runWithSalesTable(async (tempDirectory, serverEnv) => {
  const env = { ...buildToolchainEnv(tempDirectory), ...(await packagePython(tempDirectory)), ...serverEnv };
  console.log(
    await runCommand(
      buildPythonCommand('python', 'dataframe.py', 'SELECT * FROM sales', String(ROW_COUNT)),
      import.meta.dirname,
      env,
    ),
  );
});
