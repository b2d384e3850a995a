import com.yahoo.labs.samoa.instances.Instance;
import java.util.HashMap;
import java.util.Map;
import java.util.Random;
import moa.classifiers.meta.AdaptiveRandomForest;
import moa.core.Utils;
import moa.streams.ArffFileStream;

/** MOA's 100-tree forest on an ARFF file: 1,000 rows of history, then 1% random labels, 200 late. */
public class MoaForest {
    public static void main(String[] arguments) {
        ArffFileStream file = new ArffFileStream(arguments[0], -1);
        file.prepareForUse();
        AdaptiveRandomForest forest = new AdaptiveRandomForest();
        forest.ensembleSizeOption.setValue(100);
        forest.setModelContext(file.getHeader());
        forest.prepareForUse();

        Map<Integer, Instance> arrivingAt = new HashMap<>();
        Random lottery = new Random(0);
        int correct = 0;
        for (int row = 0; file.hasMoreInstances(); row++) {
            Instance record = file.nextInstance().getData();
            Instance labelled = row < 1000 ? record : arrivingAt.remove(row);
            if (labelled != null) forest.trainOnInstance(labelled);
            if (row < 1000) continue;
            if (Utils.maxIndex(forest.getVotesForInstance(record)) == record.classValue()) correct++;
            if (lottery.nextInt(100) == 0) arrivingAt.put(row + 200, record);
        }
        System.out.println(correct);
    }
}
