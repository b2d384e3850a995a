import com.yahoo.labs.samoa.instances.Instance;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import moa.classifiers.meta.AdaptiveRandomForest;
import moa.core.Utils;
import moa.streams.ArffFileStream;

/**
 * MOA's 100-tree forest on an ARFF file: 1,000 rows of history, then 1% random labels, 200 late.
 * Prints the seconds that the rows after the history took, and how many of them were right.
 */
public class MoaForest {
    public static void main(String[] arguments) {
        ArffFileStream file = new ArffFileStream(arguments[0], -1);
        file.prepareForUse();
        AdaptiveRandomForest forest = new AdaptiveRandomForest();
        forest.ensembleSizeOption.setValue(100);
        forest.setModelContext(file.getHeader());
        forest.prepareForUse();

        List<Instance> records = new ArrayList<>();
        while (file.hasMoreInstances()) records.add(file.nextInstance().getData());
        records.subList(0, 1000).forEach(forest::trainOnInstance);

        Map<Integer, Instance> arrivingAt = new HashMap<>();
        Random lottery = new Random(0);
        int correct = 0;
        long started = System.nanoTime();
        for (int row = 1000; row < records.size(); row++) {
            Instance record = records.get(row), labelled = arrivingAt.remove(row);
            if (labelled != null) forest.trainOnInstance(labelled);
            if (Utils.maxIndex(forest.getVotesForInstance(record)) == record.classValue()) correct++;
            if (lottery.nextInt(100) == 0) arrivingAt.put(row + 200, record);
        }
        System.out.println((System.nanoTime() - started) / 1e9 + " " + correct);
    }
}
