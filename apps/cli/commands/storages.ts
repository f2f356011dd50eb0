import type { Command, Option } from 'commander';
import type { Area, Storage, UpdateOptions } from '#client';
import { addCommand, addCommandGroup, createIfMatchOption, createRepeatableOption, withSession } from '../define.ts';
import { UsageError } from '../exit.ts';
import type { Columns } from '../terminal/output.ts';

const STORAGE_COLUMNS: Columns<Storage> = {
  ID: ({ id }) => id,
  AREAS: ({ areas }) => areas.map(({ id, path }) => `${id}=${path}`).join(', '),
};

export function addStorageCommands(fabric: Command): void {
  const storage = addCommandGroup(
    fabric,
    'storage',
    'storages',
    'Register the directories that API keys may copy files from',
  );

  addCommand(storage, 'add <id> <location>', 'Register a directory on the server or an S3 URL', [
    'drop /srv/drop --area sales=exports/sales',
  ])
    .addOption(createAreaOption().makeOptionMandatory())
    .action(
      withSession(async ({ client, out }, id: string, location: string, { area }: { area: string[] }) => {
        const createdStorage = await client.createStorage({ id, location, areas: area.map(parseArea) });
        out.printResult(createdStorage, () => out.printTable([createdStorage], STORAGE_COLUMNS));
      }),
    );

  addCommand(storage, 'list', 'List the storages and their areas', ['']).action(
    withSession(async ({ client, out }) => out.printList(await client.listStorages(), STORAGE_COLUMNS)),
  );

  addCommand(storage, 'update <id>', "Change a storage's location, or replace its areas", [
    'drop --area sales=sales --area hr=hr',
  ])
    .option('--location <location>', 'the directory or S3 URL')
    .addOption(createAreaOption())
    .addOption(createIfMatchOption())
    .action(
      withSession(
        async (
          { client, out },
          id: string,
          { location, area, ifMatch }: UpdateOptions & { location?: string; area?: string[] },
        ) => {
          const updatedStorage = await client.updateStorage(id, { location, areas: area?.map(parseArea) }, { ifMatch });
          out.printResult(updatedStorage, () => out.printTable([updatedStorage], STORAGE_COLUMNS));
        },
      ),
    );

  addCommand(storage, 'remove <id>', 'Remove a storage, and leave its files', ['drop']).action(
    withSession(async ({ client, out }, id: string) => out.printMessage(await client.deleteStorage(id))),
  );
}

function createAreaOption(): Option {
  return createRepeatableOption('--area <id=path>', 'an area, and its directory in the storage');
}

function parseArea(text: string): Area {
  const [, id, path] = /^([^=]+)=(.+)$/.exec(text) ?? [];
  if (id === undefined) throw new UsageError(`"${text}" is not of the form id=path.`);
  return { id, path: path! };
}
