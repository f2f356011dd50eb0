import { Initial1798761600000 } from './1798761600000-initial.ts';
import { Queries1798891200000 } from './1798891200000-queries.ts';
import { Files1798894800000 } from './1798894800000-files.ts';
import { SealedStorages1798896600000 } from './1798896600000-sealed-storages.ts';
import { Flow1798898400000 } from './1798898400000-flow.ts';
import { Upkeep1798902000000 } from './1798902000000-upkeep.ts';
import { WriteOrder1798907400000 } from './1798907400000-write-order.ts';
import { UndoConflicts1799370000000 } from './1799370000000-undo-conflicts.ts';
import { RowCoordination1799371000000 } from './1799371000000-row-coordination.ts';
import { Retries1799372000000 } from './1799372000000-retries.ts';
import { FollowedSagas1799373000000 } from './1799373000000-followed-sagas.ts';
import { Polls1799400000000 } from './1799400000000-polls.ts';
import { SweptSagas1799401000000 } from './1799401000000-swept-sagas.ts';
import { SagaLocks1799405000000 } from './1799405000000-saga-locks.ts';
import { SourceLimits1799406000000 } from './1799406000000-source-limits.ts';
import { SagaSearch1799410000000 } from './1799410000000-saga-search.ts';
import { BulkOperations1799411000000 } from './1799411000000-bulk-operations.ts';
import { Teams1799420000000 } from './1799420000000-teams.ts';
import { ScheduledErasures1799421000000 } from './1799421000000-scheduled-erasures.ts';
import { Audit1799422000000 } from './1799422000000-audit.ts';
import { ApplySets1799422100000 } from './1799422100000-apply-sets.ts';
import { Triggers1799424000000 } from './1799424000000-triggers.ts';
import { SourceOwners1799427000000 } from './1799427000000-source-owners.ts';
import { StoppedBulkOperations1799520000000 } from './1799520000000-stopped-bulk-operations.ts';
import { BulkNoteSagas1799530000000 } from './1799530000000-bulk-note-sagas.ts';
import { SourceRevisions1799610000000 } from './1799610000000-source-revisions.ts';

export const MIGRATIONS = [
  Initial1798761600000,
  Queries1798891200000,
  Files1798894800000,
  SealedStorages1798896600000,
  Flow1798898400000,
  Upkeep1798902000000,
  WriteOrder1798907400000,
  UndoConflicts1799370000000,
  RowCoordination1799371000000,
  Retries1799372000000,
  FollowedSagas1799373000000,
  Polls1799400000000,
  SweptSagas1799401000000,
  SagaLocks1799405000000,
  SourceLimits1799406000000,
  SagaSearch1799410000000,
  BulkOperations1799411000000,
  Teams1799420000000,
  ScheduledErasures1799421000000,
  Audit1799422000000,
  ApplySets1799422100000,
  Triggers1799424000000,
  SourceOwners1799427000000,
  StoppedBulkOperations1799520000000,
  BulkNoteSagas1799530000000,
  SourceRevisions1799610000000,
];
